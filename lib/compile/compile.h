/* The steps from a model file to an object: import, passes, plan, code. Each runs those before it
 * that have not run yet. The plan is made again if its object turns out to need larger stacks, or
 * the drivers of external memory, since both take from its budgets. Where no plan fits, the
 * target's lean kernels are tried, if it has any. */
#ifndef PT_COMPILE_COMPILE_H
#define PT_COMPILE_COMPILE_H

#include "codegen/object.h"
#include "codegen/program/program.h"
#include "compile/options.h"

typedef enum {
  PT_EMIT_OBJECT,
  PT_EMIT_GRAPH,
  PT_EMIT_PLAN,
  PT_EMIT_LLVM,
  PT_EMIT_BITCODE,
  PT_EMIT_ASSEMBLY,
} pt_emit;

#define PT_EMIT_CHOICES "obj|graph|plan|llvm|bc|asm"

typedef struct {
  pt_bytes bytes;
  int64_t code_bytes, const_bytes; /* what it adds to a program */
  pt_frames *frames;
  pt_demands demands; /* only pt_compile_object sets these */
} pt_object;

typedef struct {
  pt_context *ctx;
  const pt_machine *machine;
  pt_options options;
  pt_model_file file;
  pt_program_options program;

  pt_graph *graph;
  /* As the file has them, before any pass. */
  pt_terminal_list declared_inputs, declared_outputs;
  int64_t macs;
  bool is_optimized;
  bool is_variant;

  pt_plan *plan;
  pt_object object;
} pt_compilation;

/* Reads a model, and makes it the file that the context's messages name. */
pt_model_file pt_open_model(pt_context *ctx, const char *path);
/* What the model in that file is called, without --name. */
const char *pt_model_name(pt_context *ctx, const char *path);

pt_compilation *pt_compilation_create(pt_context *ctx, const pt_machine *machine,
                                      const pt_options *options, pt_model_file file);

/* The same graph and kernels, to be planned in another way. --flash does not bound it. */
pt_compilation *pt_compilation_variant(pt_compilation *c, pt_plan_options options);

/* The graph as the file has it, before any pass. */
pt_graph *pt_compile_import(pt_compilation *c);
pt_graph *pt_compile_graph(pt_compilation *c);
pt_plan *pt_compile_plan(pt_compilation *c);
pt_bytes pt_compile_emit(pt_compilation *c, pt_emit emit);
const pt_object *pt_compile_object(pt_compilation *c);
pt_bytes pt_compile_header(pt_compilation *c);
/* flash.c. What --flash bounds: the object's code and constants, and the image. */
int64_t pt_compile_flash_bytes(pt_compilation *c);

/* start_states.c. If there is a sample for each of the file's inputs, reset gives each state its
 * own. No pass may have run. */
void pt_start_states(pt_graph *graph, pt_array_list samples);

typedef struct {
  const char *key; /* as --json has it */
  int64_t value;
} pt_figure;

typedef PT_LIST(pt_figure) pt_figure_list;

/* MACs and sizes, as far as the compilation has come. */
pt_figure_list pt_compile_figures(const pt_compilation *c);
/* Whether that figure comes only with pt_compile_object. */
bool pt_is_object_figure(const char *key);

#endif
