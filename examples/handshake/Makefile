# An AVR and a Cortex-M4 agree on a key and check each other's signature.
# `make run` builds both images, and joins simavr and QEMU by their serial ports.
OPS = fourq_public_compressed,fourq_shared_compressed,schnorrq_keypair,schnorrq_sign,schnorrq_verify,sha512
FIRMWARE = -Os -Wall -Wextra
QEMU = qemu-system-arm -M mps2-an386 -display none -monitor none -nic none -serial stdio \
    -semihosting-config enable=on,target=native -kernel

all: build/avr.elf build/m4.elf build/run_avr

build/%/curves.S:
	codegen build --cpu $* --op $(OPS) $(CODEGEN_FLAGS) --name curves -o build/$*

build/avr.elf: build/atmega1284p/curves.S handshake.c board_avr.c
	avr-gcc -mmcu=atmega1284p $(FIRMWARE) -DROLE=0 -DBOARD='"AVR"' -I$(<D) $^ -o $@

build/m4.elf: build/cortex-m4/curves.S handshake.c board_m4.c
	arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb $(FIRMWARE) -DROLE=1 -DBOARD='"Cortex-M4"' -I$(<D) \
	    --specs=rdimon.specs -Wl,--section-start=.vectors=0 $^ -o $@

build/run_avr: run_avr.c
	mkdir -p build && cc -O2 $< -lsimavr -o $@

.PHONY: all run clean
run: all
	rm -f build/to_avr build/to_m4 && mkfifo build/to_avr build/to_m4
	timeout 300 $(QEMU) build/m4.elf <>build/to_m4 1<>build/to_avr & \
	timeout 300 build/run_avr build/avr.elf <>build/to_avr 1<>build/to_m4; \
	avr=$$?; wait $$! && exit $$avr

clean:
	rm -rf build
