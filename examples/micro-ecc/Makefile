# Writes build/CPU/p256.S and p256.h. A project that used micro-ecc takes those two, uECC.h and
# uECC.c in place of micro-ecc's files.
CPU = cortex-m4
OPS = p256_keypair,p256_public,p256_check_public,p256_shared,p256_compress,p256_decompress,p256_sign,p256_sign_hedged,p256_verify

build/$(CPU)/p256.S:
	codegen build --cpu $(CPU) --op $(OPS) $(CODEGEN_FLAGS) --name p256 -o $(@D)

.PHONY: clean
clean:
	rm -rf build
