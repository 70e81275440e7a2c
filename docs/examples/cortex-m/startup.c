/* The least start-up that newlib needs. Output and the exit status go through semihosting. */
#include <stdint.h>
#include <stdlib.h>

extern char stack_top[];
void start_newlib(void) __asm__("_start");

void reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  volatile uint32_t *coprocessor_access = (volatile uint32_t *)0xE000ED88;
  *coprocessor_access |= 0xF << 20;
  __asm__ volatile("dsb\n\tisb");
#endif
  start_newlib();
}

static void fault(void) { _Exit(EXIT_FAILURE); }

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
