# A bootloader checks an image that openssl has signed. `make run` runs it under QEMU and simavr,
# on that image and on one with a byte changed. SCHEME is p256 or ed25519.
SCHEME = p256
IMAGE = boot.c
CODEGEN_FLAGS = --opt size
OUT = build/$(SCHEME)

OPS_p256 = p256_verify,sha256_init,sha256_update,sha256_final
OPS_ed25519 = ed25519_verify_init,ed25519_verify_update,ed25519_verify_final
KEYGEN_p256 = -algorithm EC -pkeyopt ec_paramgen_curve:P-256
KEYGEN_ed25519 = -algorithm Ed25519
SIGN_p256 = -digest sha256
KEY_BYTES_p256 = 64
KEY_BYTES_ed25519 = 32

SOURCES = boot.c check_$(SCHEME).c slot.S
FIRMWARE = -Os -Wall -Wextra -ffunction-sections -Wl,--gc-sections -I$(<D) -Wa,-I$(OUT) \
    -DIMAGE='"$(OUT)/$*.bin"'
SIGNED = $(OUT)/%.bin $(OUT)/signature.bin $(OUT)/key.bin
QEMU = qemu-system-arm -M mps2-an386 -display none -monitor none -nic none -serial none \
    -semihosting-config enable=on,target=native -kernel
RUNS = m4-genuine m4-damaged avr-genuine avr-damaged

all: $(RUNS:%=$(OUT)/%.elf)

# The vendor's side. A public key in DER ends in its raw bytes.
$(OUT)/private.pem:
	mkdir -p $(@D) && openssl genpkey $(KEYGEN_$(SCHEME)) -out $@

$(OUT)/key.bin: $(OUT)/private.pem
	openssl pkey -in $< -pubout -outform DER -out $(OUT)/key.der
	tail -c $(KEY_BYTES_$(SCHEME)) $(OUT)/key.der > $@

$(OUT)/genuine.bin: $(IMAGE)
	mkdir -p $(@D) && cp $< $@

$(OUT)/signature.bin: $(OUT)/genuine.bin $(OUT)/private.pem
	openssl pkeyutl -sign -rawin $(SIGN_$(SCHEME)) -inkey $(OUT)/private.pem -in $< -out $@

$(OUT)/damaged.bin: $(OUT)/genuine.bin
	(head -c 1 $< | tr '\000-\377' '\001-\377\000' && tail -c +2 $<) > $@

# The device's side.
$(OUT)/%/verify.S:
	codegen build --cpu $* --op $(OPS_$(SCHEME)) $(CODEGEN_FLAGS) --name verify -o $(@D)

$(OUT)/m4-%.elf: $(OUT)/cortex-m4/verify.S $(SOURCES) board_m4.c $(SIGNED)
	arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb $(FIRMWARE) -nostartfiles -Wl,-e,reset \
	    -Wl,--section-start=.vectors=0,--undefined=vectors $(filter %.c %.S,$^) -o $@

$(OUT)/avr-%.elf: $(OUT)/atmega1284p/verify.S $(SOURCES) board_avr.c $(SIGNED)
	avr-gcc -mmcu=atmega1284p $(FIRMWARE) $(filter %.c %.S,$^) -o $@

.PHONY: all run clean
.SECONDARY:
.DELETE_ON_ERROR:
run: all
	for image in genuine damaged; do \
	    echo "The $$image image:" && timeout 300 $(QEMU) $(OUT)/m4-$$image.elf && \
	    timeout 300 simavr -m atmega1284p -f 16000000 $(OUT)/avr-$$image.elf || exit; \
	done

clean:
	rm -rf build
