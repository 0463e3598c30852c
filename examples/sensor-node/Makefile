# A sensor node on an atmega328p that seals its radio frames. `make run` runs it under simavr.
CC = avr-gcc
TARGET_ARCH = -mmcu=atmega328p
CFLAGS = -Os -Wall -Wextra
LDFLAGS = -Wl,--gc-sections

CODEGEN_CPU = atmega328p
CODEGEN_UNITS = ccm
ccm_OPS = aes128_ccm_init,aes128_ccm_seal
# The part has no data cache, so a table read takes the same time for every index.
CODEGEN_FLAGS = --allow lookups
include $(shell codegen --makefile)

node.elf: node.o $(CODEGEN_OBJECTS)
	$(LINK.o) $^ -o $@

node.o: CPPFLAGS += $(CODEGEN_INCLUDE)
node.o: $(CODEGEN_HEADERS)

.PHONY: run clean
run: node.elf
	simavr -m atmega328p -f 16000000 $<

clean: codegen-clean
	rm -f node.o node.elf
