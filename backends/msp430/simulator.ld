/* The simulator's memory is 64 KB of RAM. Its driver lies below the code, and the stack above. */
SECTIONS
{
    .text 0x400 : { *(.text .text.* .lower.text* .either.text*) }
    .rodata ALIGN(2) : { *(.rodata .rodata.* .lower.rodata* .either.rodata*) }
    .data ALIGN(2) : { *(.data .data.*) }
    .bss ALIGN(2) : { *(.bss .bss.* COMMON) }
}
