/* What a machine is, without LLVM. Each folder of targets/ defines some. */
#ifndef PT_TARGET_TARGET_H
#define PT_TARGET_TARGET_H

#include "graph/graph.h"

typedef struct pt_kernel pt_kernel;
typedef struct pt_machine pt_machine;
typedef PT_LIST(pt_kernel *) pt_kernel_list;

/* In LLVM's spelling. */
typedef struct {
  const char *triple, *cpu, *features;
  const char *abi; /* NULL: the triple's own */
} pt_processor;

/* Bytes. 0 where there is no such memory, or no limit. */
typedef struct {
  int64_t l1;  /* fast memory that tiles are copied into; 0: kernels work in the arena */
  int64_t l2;  /* code, constants and arena together */
  int64_t ram; /* the arena alone */
  int64_t l3_ram, l3_flash;
  int64_t flash; /* code and constants, in the object and in external flash */
} pt_budgets;

/* What the planner takes a copy to cost. Off PULP, where the chip is unknown, these are guesses. */
typedef struct {
  int start_cycles, row_cycles, bytes_per_cycle;
  /* Code that is not cached yet waits behind a copy as if that ran at this rate. 0: it does not. */
  int blocking_bytes_per_cycle;
  int driver_cycles; /* by which a vendor's driver may delay a copy's end; a bare port does not */
} pt_copy_cost;

typedef struct pt_target {
  const char *name, *summary;
  pt_processor processor;
  const char *fpu, *float_abi; /* as `pantile targets` lists them */

  int cores, max_cores;
  pt_budgets budgets;        /* the defaults */
  pt_budgets sizes;          /* what the chip has, which no budget may exceed */
  int64_t l2_beside_drivers; /* if not 0, the default --l2 of a model that uses external memory */
  int main_stack_bytes, worker_stack_bytes;
  /* Stack that the back end's frames leave out: of each call, and of the port and the libraries. */
  int call_stack_bytes, foreign_stack_bytes;
  pt_copy_cost l1_copy, l3_copy;

  int vector_bytes; /* of the vectors that generic loops use; 0 for none */
  /* Where each instruction is told its vector's length, as on RISC-V: the least that a register
   * has. A vector may then have any number of lanes, and needs only an element's alignment. */
  int vector_register_bits;
  bool has_f32, has_f64, has_vector_f32; /* in hardware */
  bool shares_f32_divider;               /* among all cores, so that dividing does not scale */
  bool vectors_flush_subnormals;
  bool has_vector_long_products; /* the rounded products and the long sums of graph/match.h */
  bool has_vector_lookup;        /* gathers and scatters, with as many lanes as the elements fill */
  /* Of one core in a cycle or an instruction, whichever the board counts; 0 if unknown. */
  double peak_i8_macs, peak_f32_macs;
  bool allows_unaligned;
  bool position_independent; /* without -fPIC too, because programs there are */

  bool finishes_in_memory; /* what follows a convolution's requantization, and not in registers */
  bool omits_stack_note;   /* as its GCC does, whose linker warns if only some objects have one */
  const char *object_directives; /* assembly for an object of its own; may be NULL */

  /* A tuned kernel for the node, or NULL for the generic loops. */
  pt_kernel *(*choose_kernel)(const pt_machine *machine, const pt_node *node);
  /* Takes its place in a model that does not fit its budgets otherwise. May be NULL. */
  pt_kernel *(*choose_lean_kernel)(const pt_machine *machine, const pt_node *node);
  /* Appends other candidates for the node; see candidates.h. May be NULL. */
  void (*offer_kernels)(const pt_machine *machine, const pt_node *node, pt_kernel_list *others);
  const struct pt_instruction_set *instruction_set; /* set in a machine's copy */
  const struct pt_codegen_hooks *codegen;           /* may be NULL */
  const struct pt_board *board;                     /* how `run` executes an object */
  /* The board's meter gives no cycles, but instructions weighted by the registers in their groups.
   */
  bool weighs_instructions;
} pt_target;

typedef struct {
  const pt_target *const *items;
  int count;
  const struct pt_instruction_set *const *instruction_sets; /* ends with NULL */
} pt_target_list;

typedef enum { PT_OPTIMIZE_SPEED, PT_OPTIMIZE_SIZE, PT_OPTIMIZE_NOTHING } pt_optimization;

/* A target as one compilation uses it. `target` is a copy, changed by flags such as -mcpu. */
struct pt_machine {
  pt_target target;
  pt_budgets budgets;
  int cores;
  pt_optimization optimization;
  bool spends_flash; /* -O3 or --flash: kernels may be larger than the usual ones */
  bool least_ram;    /* --optimize ram */
  bool blocking_dma; /* --dma blocking */
};

#endif
