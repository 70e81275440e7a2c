# usage: check_with_sdk.sh freertos|pulpos|pulp-sdk ARGUMENTS
# Compiles against an SDK's real headers, with upstream GCC in place of the vendor's. That knows none
# of the vendor's builtins, so only the warnings about the named files count.
root=$(dirname "$0")/../../../..
sdk=$GAP_SDK_HOME
case $1 in
freertos)
  os=$sdk/rtos/freeRTOS
  gwt=$os/vendors/gwt
  flags="-D__GAP__ -D__GAP8__ -DCHIP_VERSION=3 -D__FREERTOS__ -D__RISCV_ARCH_GAP__=1 -DFEATURE_CLUSTER=1"
  folders="$os/freertos_kernel/include $os/demos/gwt/config/gap8 $gwt $gwt/gap8/include $gwt/gap8/pmsis/include/cores/TARGET_RISCV_32
    $os/freertos_kernel/portable/GCC/RI5CY-GAP8 $gwt/gap8/include/driver $gwt/libs/include
    $gwt/libs/printf $gwt/pmsis/include $gwt/pmsis/backend/include $gwt/pmsis/rtos/include
    $gwt/gap8/pmsis $gwt/gap8/pmsis/include $sdk/rtos/pmsis/archi/include
    $sdk/rtos/pmsis/api/include $sdk/rtos/pmsis/bsp/include"
  ;;
pulpos)
  os=$sdk/gap8/rtos/pulp
  flags="-D__GAP__ -D__GAP8__ -DCHIP_VERSION=3 -D__PULP_OS__ -include rt/chips/gap8_revc/config.h"
  folders="$os/pulp-os/include $os/pulp-os/include/io $os/archi_pulp/include $os/hal_pulp/include
    $sdk/rtos/pmsis/api/include $sdk/rtos/pmsis/bsp/include"
  ;;
pulp-sdk)
  os=$PULP_SDK_SOURCE/rtos
  flags="-D__PULPOS2__ -include pos/chips/pulp/config.h"
  folders="$os/pulpos/common/lib/libc/minimal/include $os/pulpos/common/include
    $os/pulpos/common/kernel $os/pulpos/pulp/include $os/pulpos/pulp/include/pos/chips/pulp
    $os/pulpos/pulp_archi/include $os/pulpos/pulp_hal/include $os/pmsis/pmsis_api/include
    $os/pmsis/pmsis_bsp/include"
  ;;
esac
shift
for folder in $folders; do flags="$flags -isystem $folder"; done
exec riscv64-unknown-elf-gcc -march=rv32imc_zicsr -mabi=ilp32 -std=gnu11 -S -O2 \
  -idirafter /usr/include/newlib -ffreestanding \
  -Wall -Wextra -Werror -Wno-unused-function -D__PLATFORM__=ARCHI_PLATFORM_BOARD \
  -D__riscv__ -DCONFIG_GAPUINO $flags -I "$root/include" -I "$root/runtime/ports" "$@"
