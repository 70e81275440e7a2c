ENTRY(reset)
SECTIONS {
  . = DEFINED(origin) ? origin : 0;
  .text : { KEEP(*(.vectors)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  . = DEFINED(origin) ? origin + 1M : 0x20000000;
  .data : { *(.data .data.* .got .got.*) }
  .bss : { *(.bss .bss.* .sbss .sbss.*) }
  stack_top = ALIGN(16) + 32K;
}
