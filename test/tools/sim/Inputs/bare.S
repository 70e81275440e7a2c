/* The controller alone, with no board: -DSTEPS gives what it does before it exits with 42. */
#define STORE(address, value) li t0, address; li t1, value; sw t1, 0(t0);
#define LOAD(address) li t0, address; lw t1, 0(t0);
#define POWER(value) STORE(0x1A104070, 0x201 | (value))
#define ENABLE STORE(0x1A106004, 0) STORE(0x1A106008, 0) POWER(0)
#define AWAIT LOAD(0x1B200F00)
#define GATED 0x400
#define ON 8
#define CONNECT STORE(0x1A10400C, 0)
#define USE_L1 LOAD(0x10000000)
#define SAY(character) STORE(0x1A111000, character)

  .globl _start
  .type _start, @function
_start:
  STEPS
  STORE(0x1A1040A0, 0x80000000 + 42)
