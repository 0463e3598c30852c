# Firmware for an atmega1284p with two generated units. `make run` runs it under simavr.
CC = avr-gcc
TARGET_ARCH = -mmcu=atmega1284p
CFLAGS = -Os -Wall -Wextra
LDFLAGS = -Wl,--gc-sections

CODEGEN_CPU = atmega1284p
CODEGEN_UNITS = fp2mul poly1305
CODEGEN_FLAGS = --self-test
poly1305_SOURCES = ../poly1305.cg
include $(shell codegen --makefile)

firmware.elf: main.o $(CODEGEN_OBJECTS)
	$(LINK.o) $^ -o $@

main.o: CPPFLAGS += $(CODEGEN_INCLUDE)
main.o: $(CODEGEN_HEADERS)

.PHONY: run clean
run: firmware.elf
	simavr -m atmega1284p -f 16000000 $<

clean: codegen-clean
	rm -f main.o firmware.elf
