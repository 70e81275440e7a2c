/* QEMU's virt machine at EL1, where with -icount the first event counter counts instructions. */
  .macro function name
  .globl \name
  .type \name, %function
\name:
  .endm

  .macro set register, value
  ldr x0, =\value
  msr \register, x0
  .endm

  .section .vectors, "ax"
function pt_board_start
  set vbar_el1, exceptions
  set cpacr_el1, 3 << 20 /* floats and vectors */

  /* Without the MMU all memory would be device memory, which allows no unaligned access. */
  set mair_el1, 0xFF
  set tcr_el1, 1 << 23 | 32 /* one table, for 4 GiB */
  set ttbr0_el1, translation_table
  isb
  mrs x0, sctlr_el1
  orr x0, x0, #1
  msr sctlr_el1, x0

  set pmevtyper0_el0, 8 /* instructions retired */
  set pmcntenset_el0, 1
  set pmcr_el0, 1 << 7 | 1 /* on, with counters of 64 bits */
  isb
  ldr x0, =pt_board_stack_top
  mov sp, x0
  b pt_emulated_main

fault:
  ldr x0, =pt_board_stack_top
  mov sp, x0
  mrs x0, elr_el1
  mrs x1, esr_el1
  b pt_emulated_fault
  .ltorg

  .balign 2048
exceptions:
  .rept 16
  .balign 128
  b fault
  .endr

  .section .rodata
  .balign 4096
translation_table:
  .quad 0, 0x40000000 | 1 << 10 | 1, 0, 0

  .globl pt_board_ticks_per_hundred
  .balign 4
pt_board_ticks_per_hundred:
  .4byte 100

  .text
function pt_emulated_clock
  mrs x0, pmevcntr0_el0
  ret

function pt_emulated_spin
  subs x0, x0, #1
  b.ne pt_emulated_spin
  ret

function pt_board_semihost
  hlt 0xF000
  ret
