/* The controller's vectors: 32 interrupts that stay off, the reset, then the exceptions. */
  .section .vectors, "ax"
  .option norvc
  .option norelax
vectors:
  .space 0x80
  .globl _start
  .type _start, @function
_start:
  j 1f
  .rept 3
  j pantile_gap8_exception
  .endr
1:
  la t0, vectors
  csrw mtvec, t0
  la sp, pt_board_stack_top
  tail pt_board_main
  .size _start, . - _start
