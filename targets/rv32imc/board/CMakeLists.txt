pantile_add_emulated_board(rv32imc START 0x80000000 CODE 0x80001000 16380K DATA 0x81000000 960M
  BACK_END RISCV FLAGS --target=riscv32-unknown-elf -march=rv32imc
  SOURCES board.S
  GCC riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32)
