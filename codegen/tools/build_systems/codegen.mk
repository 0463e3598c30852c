# Rules for GNU Make 4.2 or later. Set the variables, then: include $(shell codegen --makefile)
#
#   CODEGEN_CPU      the CPU, or `c` for the host
#   CODEGEN_UNITS    the units' names; for each NAME, any of
#     NAME_SOURCES     its .cg files
#     NAME_OPS         its ops; with no sources, the default is NAME
#     NAME_FLAGS       more options for `codegen build`
#   CODEGEN_FLAGS    options for every unit
#   CODEGEN_DIR      where the output goes
#   CODEGEN_COMPILE  the command that makes an object of a .S or .c file
#
# They give CODEGEN_OBJECTS, CODEGEN_HEADERS and CODEGEN_INCLUDE, and the goal codegen-clean.

ifeq ($(strip $(CODEGEN_CPU)),)
$(error set CODEGEN_CPU before including codegen's rules; `codegen list cpus` has the choices)
endif

CODEGEN ?= codegen
CODEGEN_DIR ?= generated/$(CODEGEN_CPU)
CODEGEN_COMPILE ?= $(CC) $(CPPFLAGS) $(CFLAGS) $(ASFLAGS) $(TARGET_ARCH) -c

codegen_goal := $(.DEFAULT_GOAL)
codegen_is_c := $(filter c,$(CODEGEN_CPU))
codegen_code := $(if $(codegen_is_c),c,S)
codegen_tested = $(filter --self-test,$(CODEGEN_FLAGS) $($1_FLAGS))
codegen_files = $(addprefix $(CODEGEN_DIR)/$1,.$(codegen_code) .h $(if $(codegen_tested),_selftest.c))
codegen_objects = $(addprefix $(CODEGEN_DIR)/$1,.o $(if $(codegen_tested),_selftest.o))
codegen_command = $(strip $(CODEGEN) build $($1_SOURCES) \
    $(if $(codegen_is_c),--isa,--cpu) $(CODEGEN_CPU) \
    $(addprefix --op ,$(or $($1_OPS),$(if $($1_SOURCES),,$1))) $(CODEGEN_FLAGS) $($1_FLAGS) \
    --name $1 -o $(CODEGEN_DIR))

CODEGEN_INCLUDE := -I$(CODEGEN_DIR)
CODEGEN_HEADERS := $(CODEGEN_UNITS:%=$(CODEGEN_DIR)/%.h)
CODEGEN_OBJECTS := $(foreach unit,$(CODEGEN_UNITS),$(call codegen_objects,$(unit)))

# One run makes several files, and leaves the dates of unchanged ones alone. So the run's target is
# a stamp, which holds its command: a changed command or a missing file forces another run.
define codegen_unit
$(CODEGEN_DIR)/$1.stamp: $($1_SOURCES)
	$$(call codegen_command,$1) --depfile $(CODEGEN_DIR)/$1.d --deptarget $$@
	@printf '%s\n' '$$(subst ','\'',$$(call codegen_command,$1))' >$$@

ifneq ($$(strip $$(file <$(CODEGEN_DIR)/$1.stamp)),$$(call codegen_command,$1))
$(CODEGEN_DIR)/$1.stamp: codegen-force
else ifneq ($(sort $(wildcard $(codegen_files))),$(sort $(codegen_files)))
$(CODEGEN_DIR)/$1.stamp: codegen-force
endif

$(codegen_files): $(CODEGEN_DIR)/$1.stamp ;

$(CODEGEN_DIR)/$1.o: $(CODEGEN_DIR)/$1.$(codegen_code)
	$$(CODEGEN_COMPILE) $$< -o $$@

$(CODEGEN_DIR)/$1_selftest.o: $(CODEGEN_DIR)/$1_selftest.c $(CODEGEN_DIR)/$1.h
	$$(CODEGEN_COMPILE) $$< -o $$@

-include $(wildcard $(CODEGEN_DIR)/$1.d)
endef

$(foreach unit,$(CODEGEN_UNITS),$(eval $(call codegen_unit,$(unit))))

.PHONY: codegen-force codegen-clean
codegen-clean:
	rm -f $(CODEGEN_OBJECTS) $(foreach unit,$(CODEGEN_UNITS), \
	    $(call codegen_files,$(unit)) $(addprefix $(CODEGEN_DIR)/$(unit),.d .stamp))

.DEFAULT_GOAL := $(codegen_goal)
