# Compiles a model with weights in flash, as net.o and net.flash.bin, and links firmware.c with it.
set -e
inputs=$(dirname "$0")
root=$inputs/../../../..
pantile compile "$1" --target gap8 --l2 60K --io external --self-test --name net -o net.o
shift
clang --target=riscv32-unknown-elf -march=rv32imc -O2 -Wall -Wextra -Werror -ffreestanding \
  -nostdlib -fuse-ld=lld -I "$root/include" -I "$root/runtime" \
  -T "$root/targets/gap8/board/link.ld" "$root/targets/gap8/board/start.S" \
  "$root/runtime/ports/gap8.c" "$root/runtime/ports/gap8_controller.c" "$inputs/firmware.c" net.o "$@"
