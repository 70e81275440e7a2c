# Links test sources, which define pt_harness_main, with the GAP8 board and port.
root=$(dirname "$0")/../../../..
# Always clang 19: the cycles recorded on GVSoC belong to its code, and where that meets the cache.
exec clang-19 --target=riscv32-unknown-elf -march=rv32imc -O2 -Wall -Wextra -Werror -ffreestanding \
  -nostdlib -fuse-ld=lld -I "$root/include" -I "$root/runtime" -I "$root/test/tools/sim/Inputs" \
  -T "$root/targets/gap8/board/link.ld" -Wl,--defsym=pt_board_model=0 \
  "$root/targets/gap8/board/start.S" "$root/targets/gap8/board/board.c" \
  "$root/runtime/ports/gap8.c" "$root/runtime/ports/gap8_controller.c" "$@"
