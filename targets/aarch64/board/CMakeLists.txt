# See runtime/CMakeLists.txt.
if(PANTILE_INSTRUMENT STREQUAL coverage)
  file(GLOB walker ${runtime}/walker/*.c)
endif()
# QEMU puts its device tree in the first megabyte of RAM.
pantile_add_emulated_board(aarch64 START 0x40200000 CODE 0x40201000 30716K DATA 0x42000000 992M
  BACK_END AArch64 FLAGS --target=aarch64-none-elf -mgeneral-regs-only
  SOURCES board.S ${walker})
