/* Decryption uses the round keys of encryption. */
        .text
        .balign 2
        .global RunDecryptionKeySchedule
#ifdef ARM
        .thumb_func
RunDecryptionKeySchedule:
        bx      lr
#else
RunDecryptionKeySchedule:
        ret
#endif
