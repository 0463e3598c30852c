/* The helpers that clang calls from MSP430 C, for tests and benchmarks: Debian has no library of
   them. Generated units need none of this. Products use the multiplier, at the simulator's address. */
#define MPY &0x130
#define MAC &0x134
#define OP2 &0x138
#define RESLO &0x13a
#define RESHI &0x13c
#define SUMEXT &0x13e
#define MODES &0x15c

.macro helper name
        .text
        .balign 2
        .global \name
        .size   \name, .Lend - \name
\name:
.endm

/* The EABI passes two 64-bit operands in r8 to r15, where C expects the second on the stack. */
.macro wide name
        helper  __mspabi_\name
        .irp    number, 15, 14, 13, 12
        push    r\number
        .endr
        mov     r8, r12
        mov     r9, r13
        mov     r10, r14
        mov     r11, r15
        call    #codegen_\name
        add     #8, sp
        ret
.endm

.macro product mode, left, right
        mov     \left, \mode
        mov     \right, OP2
.endm

.macro mask
        push    sr
        dint
        nop
#ifdef MPY32
        clr     MODES
#endif
.endm

.macro unmask
        nop
        pop     sr
        nop
.endm

/* Runs the code up to `again` as often as the count says. */
.macro repeat count
        tst     \count
        jz      2f
1:
.endm

.macro again count
        dec     \count
        jnz     1b
2:      ret
.endm

#if defined(PRODUCT_16)
        helper  __mspabi_mpyi
        mask
        product MPY, r12, r13
        mov     RESLO, r12
        unmask
        ret
#elif defined(PRODUCT_32)
        helper  __mspabi_mpyl
        mask
        product MPY, r12, r14
        mov     RESLO, r11
        mov     RESHI, RESLO
        product MAC, r12, r15
        product MAC, r13, r14
        mov     RESLO, r13
        mov     r11, r12
        unmask
        ret
#elif defined(PRODUCT_64)
        helper  __mspabi_mpyll
        mask
        product MPY, r8, r12
        push    RESLO
        mov     RESHI, RESLO
        clr     RESHI
        product MAC, r8, r13
        product MAC, r9, r12
        push    SUMEXT
        push    RESLO
        mov     RESHI, RESLO
        mov     2(sp), RESHI
        product MAC, r8, r14
        product MAC, r9, r13
        product MAC, r10, r12
        mov     RESLO, 2(sp)
        mov     RESHI, RESLO
        product MAC, r8, r15
        product MAC, r9, r14
        product MAC, r10, r13
        product MAC, r11, r12
        mov     RESLO, r15
        pop     r13
        pop     r14
        pop     r12
        unmask
        ret
#elif defined(LEFT_32)
        helper  __mspabi_slll
        repeat  r14
        rla     r12
        rlc     r13
        again   r14
#elif defined(RIGHT_32)
        helper  __mspabi_srll
        repeat  r14
        clrc
        rrc     r13
        rrc     r12
        again   r14
#elif defined(SIGNED_RIGHT_32)
        helper  __mspabi_sral
        repeat  r14
        rra     r13
        rrc     r12
        again   r14
#elif defined(LEFT_64)
        helper  __ashldi3
        mov     2(sp), r11
        repeat  r11
        rla     r12
        rlc     r13
        rlc     r14
        rlc     r15
        again   r11
#elif defined(RIGHT_64)
        helper  __lshrdi3
        mov     2(sp), r11
        repeat  r11
        clrc
        rrc     r15
        rrc     r14
        rrc     r13
        rrc     r12
        again   r11
#elif defined(SIGNED_RIGHT_64)
        helper  __ashrdi3
        mov     2(sp), r11
        repeat  r11
        rra     r15
        rrc     r14
        rrc     r13
        rrc     r12
        again   r11
#elif defined(DIVIDE_16)
        helper  __mspabi_remu
        call    #__mspabi_divu
        mov     r14, r12
        ret
        helper  __mspabi_divu
        clr     r14
        mov     #16, r15
1:      rla     r12
        rlc     r14
        jc      3f
        cmp     r13, r14
        jlo     4f
3:      sub     r13, r14
        bis     #1, r12
4:      again   r15
#elif defined(QUOTIENT_64)
        wide    divull
#elif defined(REMAINDER_64)
        wide    remull
#elif defined(SIGNED_QUOTIENT_64)
        wide    divlli
#elif defined(SIGNED_REMAINDER_64)
        wide    remlli
#elif defined(COPY)
        helper  memcpy
        mov     r12, r15
        repeat  r14
        mov.b   @r13+, r11
        mov.b   r11, 0(r15)
        inc     r15
        again   r14
#elif defined(FILL)
        helper  memset
        mov     r12, r15
        repeat  r14
        mov.b   r13, 0(r15)
        inc     r15
        again   r14
#endif
.Lend:
