/* Everything lies in L2, and what is left of it is the harness's. The controller's stack is in its
 * private memory, of which 8 KiB are there by every account. */
ENTRY(_start)

MEMORY {
  L2 : ORIGIN = 0x1C000000, LENGTH = 512K
}

PHDRS {
  image PT_LOAD;
}

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text.pt_gap8_vectors)
    *(.text .text.*)
  } > L2 :image

  .data : ALIGN(16) {
    *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*)
    . = ALIGN(4);
  } > L2

  .bss : ALIGN(4) {
    pt_board_bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(16);
    pt_board_bss_end = .;
  } > L2

  pt_board_ram_start = pt_board_bss_end;
  pt_board_ram_end = ORIGIN(L2) + LENGTH(L2);
  pt_board_stack_top = 0x1B000000 + 8K;
  PROVIDE(pt_board_main_stack = 2K);
  PROVIDE(pt_board_worker_stack = 1K);

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
