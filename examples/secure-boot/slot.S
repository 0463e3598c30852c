/* The vendor's key belongs to the bootloader. An update writes the signature and the image. */
#ifdef __AVR__
        .section .progmem.slot, "a"
#else
        .section .slot, "a"
#endif
        .global vendor_key, signature, signature_end, image, image_end
vendor_key:
        .incbin "key.bin"
signature:
        .incbin "signature.bin"
signature_end:
image:
        .incbin IMAGE
image_end:
        .balign 4
