/* The stub's program file. The addresses are STUB_BASE and STUB_TEXT_BYTES of layout.h. */
ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = 0x550000000000;
    .gate : { *(.gate) . = 0x1000; } :text =0xcccccccc
    .text : { *(.text*) *(.rodata*) *(.data.rel.ro*) *(.got*) } :text
    . = 0x550000010000;
    .data : { *(.data*) *(.bss*) *(COMMON) } :data
    ASSERT(. <= 0x550000020000, "the stub's data runs into its stacks")
    /DISCARD/ : { *(.note*) *(.eh_frame*) *(.comment) }
}
