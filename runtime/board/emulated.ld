/* The stack comes first in its memory, so that it cannot overflow into the model's data. */
ENTRY(pt_board_start)

MEMORY {
  START : ORIGIN = @board_START@, LENGTH = 4K
  CODE : ORIGIN = @code_origin@, LENGTH = @code_length@
  DATA : ORIGIN = @data_origin@, LENGTH = @data_length@
}

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > START
  .text : { *(.text .text.*) } > CODE
  .stack (NOLOAD) : ALIGN(16) {
    . += 64K;
    pt_board_stack_top = .;
  } > DATA
  .rodata : ALIGN(16) { *(.rodata .rodata.* .srodata .srodata.*) } > DATA
  .data : ALIGN(16) { *(.data .data.* .sdata .sdata.*) } > DATA
  .got : ALIGN(16) { *(.got .got.*) } > DATA
  .bss : ALIGN(16) { *(.sbss .sbss.* .bss .bss.* COMMON) } > DATA
  pt_board_ram_start = ALIGN(ADDR(.bss) + SIZEOF(.bss), 16);
  pt_board_ram_end = ORIGIN(DATA) + LENGTH(DATA);

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}
