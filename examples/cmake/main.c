#include <stdio.h>

#include "fp2.h"
#include "xtea.h"

int main(void)
{
    const xtea_encrypt_k_t key = {0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f};
    xtea_encrypt_v_t block = {0x41424344, 0x45464748};
    xtea_encrypt(block, key);
    printf("xtea gives %08lx %08lx\n", (unsigned long)block[0], (unsigned long)block[1]);

    const int failed = xtea_selftest() || fp2_selftest();
    puts(failed ? "FAILED" : "self-tests pass");
    return failed;
}
