pantile_add_board(gap8
  BACK_END RISCV FLAGS --target=riscv32-unknown-elf -march=rv32imc
  SOURCES start.S board.c ${runtime}/ports/gap8.c ${runtime}/ports/gap8_controller.c
  LINK_SCRIPT link.ld
  GCC riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32)
