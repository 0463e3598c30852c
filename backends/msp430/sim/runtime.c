/* The rarer helpers that clang calls from MSP430 C. See runtime.S. */
#include <stddef.h>
#include <stdint.h>

#define DIVIDE(type, quotient, remainder)                          \
    static type divide(type x, type y, int wants_rest)             \
    {                                                              \
        const type top = (type)1 << (8 * sizeof x - 1);            \
        type rest = 0;                                             \
        for (unsigned bit = 0; bit < 8 * sizeof x; bit++) {        \
            const int overflows = rest >= top;                     \
            rest = rest + rest + (x >= top);                       \
            x += x;                                                \
            if (overflows || rest >= y)                            \
                rest -= y, x++;                                    \
        }                                                          \
        return wants_rest ? rest : x;                              \
    }                                                              \
    type quotient(type x, type y) { return divide(x, y, 0); }      \
    type remainder(type x, type y) { return divide(x, y, 1); }

#define SIZE(x) ((x) < 0 ? 0 - (magnitude)(x) : (magnitude)(x))
#define DIVIDE_SIGNED(type, quotient, remainder)                   \
    typedef u##type magnitude;                                     \
    type quotient(type x, type y)                                  \
    {                                                              \
        const magnitude size = SIZE(x) / SIZE(y);                  \
        return (x < 0) != (y < 0) ? 0 - size : size;               \
    }                                                              \
    type remainder(type x, type y)                                 \
    {                                                              \
        const magnitude size = SIZE(x) % SIZE(y);                  \
        return x < 0 ? 0 - size : size;                            \
    }

#if defined(DIVIDE_32)
DIVIDE(uint32_t, __mspabi_divul, __mspabi_remul)
#elif defined(DIVIDE_64)
DIVIDE(uint64_t, codegen_divull, codegen_remull)
#elif defined(DIVIDE_SIGNED_16)
DIVIDE_SIGNED(int16_t, __mspabi_divi, __mspabi_remi)
#elif defined(DIVIDE_SIGNED_32)
DIVIDE_SIGNED(int32_t, __mspabi_divli, __mspabi_remli)
#elif defined(DIVIDE_SIGNED_64)
DIVIDE_SIGNED(int64_t, codegen_divlli, codegen_remlli)
#elif defined(MOVE)
void *memmove(void *to, const void *from, size_t size)
{
    for (size_t step = 0; step < size; step++) {
        const size_t at = to < from ? step : size - 1 - step;
        ((uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}
#elif defined(COMPARE)
int memcmp(const void *left, const void *right, size_t size)
{
    for (const uint8_t *a = left, *b = right; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}
#endif
