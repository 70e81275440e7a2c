/* A byte of 4-bit weights holds one from each half of its block, so both nibbles of a stretch of
 * bytes meet a stretch of the input, and nothing has to be shuffled. */
#include "codegen/kernels/weight_blocks/product.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "support/arithmetic.h"

#include <string.h>

enum { NIBBLE = 4 };

typedef struct {
  const pt_frame *frame;
  const pt_block_layer *layer;
  pt_point corner;
  int rows, columns;
  pt_local sums[PT_MOST_DOT_ROWS][PT_MOST_DOT_COLUMNS];
  const pt_buffer *input_buffer, *weight_buffer;
  /* The step at hand: where it reads, and the inputs that it has loaded, for each of its bytes. */
  LLVMValueRef input, weights, inputs[PT_MOST_DOT_ROWS][2][PT_WORD_BYTES];
} dot_builder;

static int halves_of(const pt_block_layer *layer) { return layer->product.half ? 2 : 1; }

/* Of a word in a tensor of [row or column, block, ...]. */
static int word_alignment(const pt_buffer *buffer) {
  const pt_operand_layout *layout = &buffer->layout;
  return (int)pt_gcd64(pt_max64(layout->alignment, 1),
                       pt_gcd64(layout->strides[0], layout->strides[1]));
}

/* Loads late and once: LLVM moves no load across a pinned sum. */
static LLVMValueRef load_input(dot_builder *d, int row, int half, int offset, int lanes) {
  pt_builder *b = d->frame->b;
  const pt_block_product *product = &d->layer->product;
  int size = pt_type_bytes(product->input->type);
  int64_t bytes =
      row * d->input_buffer->layout.strides[0] + (half * pt_trips(product->byte) + offset) * size;
  LLVMValueRef *input = &d->inputs[row][half][offset];
  int alignment = d->layer->method == PT_DOT_BY_UNIT ? word_alignment(d->input_buffer) : size;
  if (!*input)
    *input = pt_build_load(b, pt_llvm_type(b, product->input->type, lanes),
                           pt_build_past(b, d->input, bytes), alignment);
  return *input;
}

static LLVMValueRef load_weights(const dot_builder *d, int column, LLVMTypeRef type) {
  pt_builder *b = d->frame->b;
  const pt_buffer *buffer = d->weight_buffer;
  return pt_build_load(b, type, pt_build_past(b, d->weights, column * buffer->layout.strides[0]),
                       word_alignment(buffer));
}

/* The signed field of `bits` from bit `first` on, in each lane of 32 bits. */
static LLVMValueRef field_of(pt_builder *b, LLVMValueRef words, int first, int bits) {
  LLVMValueRef on_top = LLVMBuildShl(b->ir, words, pt_build_like(words, 32 - first - bits), "");
  return LLVMBuildAShr(b->ir, on_top, pt_build_like(words, 32 - bits), "");
}

/* Multiplies `lanes` weights of one column by the input of every row. */
static void accumulate(dot_builder *d, int column, LLVMValueRef weights, int half, int offset,
                       int lanes) {
  pt_builder *b = d->frame->b;
  const pt_block_product *product = &d->layer->product;
  pt_type type = product->dot_type;
  if (type == PT_F32)
    weights = LLVMBuildSIToFP(b->ir, weights, pt_llvm_type(b, type, lanes), "");
  for (int row = 0; row < d->rows; row++) {
    LLVMValueRef sum = pt_local_get(b, d->sums[row][column]);
    LLVMValueRef x = pt_build_widen(b, load_input(d, row, half, offset, lanes),
                                    product->input->type, type, lanes);
    if (type == PT_I32 && lanes > 1)
      sum = LLVMBuildAdd(b->ir, sum, pt_build_total(b, LLVMBuildMul(b->ir, x, weights, "")), "");
    else
      sum = pt_build_multiply_add(b, d->layer->traits, type, sum, x, weights);
    pt_local_set(b, d->sums[row][column], pt_build_pin(b, sum, d->layer->constraint));
  }
}

/* Integer products take each nibble at the top of its byte, which is one instruction. */
static void step_by_vectors(dot_builder *d, int column) {
  pt_builder *b = d->frame->b;
  const pt_block_layer *layer = d->layer;
  int lanes = layer->step;
  LLVMValueRef bytes = load_weights(d, column, pt_llvm_type(b, PT_I8, lanes));
  bool is_on_top = layer->product.half && layer->product.dot_type == PT_I32;
  for (int half = 0; half < halves_of(layer); half++) {
    LLVMValueRef weights = bytes;
    if (is_on_top)
      weights = half ? LLVMBuildAnd(b->ir, bytes, pt_build_like(bytes, -(1 << NIBBLE)), "")
                     : LLVMBuildShl(b->ir, bytes, pt_build_like(bytes, NIBBLE), "");
    weights = pt_build_widen(b, weights, PT_I8, PT_I32, lanes);
    if (layer->product.half && !is_on_top)
      weights = field_of(b, weights, half * NIBBLE, NIBBLE);
    accumulate(d, column, weights, half, 0, lanes);
  }
}

static void step_by_unit(dot_builder *d, int column) {
  pt_builder *b = d->frame->b;
  LLVMValueRef word = load_weights(d, column, b->i32);
  for (int row = 0; row < d->rows; row++) {
    LLVMValueRef x[2] = {0};
    for (int half = 0; half < halves_of(d->layer); half++)
      x[half] = LLVMBuildBitCast(b->ir, load_input(d, row, half, 0, PT_WORD_BYTES), b->i32, "");
    LLVMValueRef sum = pt_local_get(b, d->sums[row][column]);
    sum = d->layer->unit->add_products(b, sum, word, x[0], x[1]);
    pt_local_set(b, d->sums[row][column], pt_build_pin(b, sum, d->layer->constraint));
  }
}

/* An element of the input is used for all columns before the next is loaded. */
static void step_by_scalars(dot_builder *d) {
  pt_builder *b = d->frame->b;
  int halves = halves_of(d->layer), bits = 8 / halves;
  LLVMValueRef words[PT_MOST_DOT_COLUMNS];
  for (int column = 0; column < d->columns; column++)
    words[column] = load_weights(d, column, b->i32);
  for (int field = 0; field < PT_WORD_BYTES * halves; field++)
    for (int column = 0; column < d->columns; column++)
      accumulate(d, column, field_of(b, words[column], field * bits, bits), field % halves,
                 field / halves, 1);
}

static LLVMValueRef first_address(const dot_builder *d, const pt_expr *load, LLVMValueRef byte) {
  const pt_block_product *product = &d->layer->product;
  pt_point point = d->corner;
  point.variables[product->byte->slot] = byte;
  if (product->half)
    point.variables[product->half->slot] = pt_i32(d->frame->b, 0);
  return pt_load_address(d->frame, load, point);
}

static void multiply_round(dot_builder *d, LLVMValueRef first_byte) {
  pt_builder *b = d->frame->b;
  const pt_block_layer *layer = d->layer;
  d->input = first_address(d, layer->product.input, first_byte);
  d->weights = first_address(d, layer->product.weight, first_byte);
  for (int step = 0; step < layer->unroll; step++) {
    memset((void *)d->inputs, 0, sizeof d->inputs);
    if (layer->method == PT_DOT_BY_SCALARS)
      step_by_scalars(d);
    else if (layer->method == PT_DOT_BY_VECTORS)
      for (int column = 0; column < d->columns; column++)
        step_by_vectors(d, column);
    else
      for (int column = 0; column < d->columns; column++)
        step_by_unit(d, column);
    d->input = pt_build_past(b, d->input,
                             (int64_t)layer->step * pt_type_bytes(layer->product.input->type));
    d->weights = pt_build_past(b, d->weights, layer->step);
  }
}

static void multiply_columns(dot_builder *d) {
  pt_builder *b = d->frame->b;
  const pt_block_layer *layer = d->layer;
  pt_type type = layer->product.dot_type;
  int lanes = type == PT_F32 && layer->method == PT_DOT_BY_VECTORS ? layer->step : 1;
  for (int row = 0; row < d->rows; row++)
    for (int column = 0; column < d->columns; column++)
      d->sums[row][column] = pt_local_create(b, pt_build_empty_sum(b, type, lanes));
  pt_loop round =
      pt_loop_begin(b, "weights", pt_i32(b, 0), pt_i32(b, pt_trips(layer->product.byte)),
                    (int64_t)layer->step * layer->unroll);
  multiply_round(d, round.index);
  pt_loop_end(b, &round);
}

void pt_build_block_dots(const pt_frame *frame, const pt_point *corner, int rows, int columns,
                         LLVMValueRef dots[][PT_MOST_DOT_COLUMNS]) {
  pt_builder *b = frame->b;
  const pt_block_layer *layer = frame->kernel->detail;
  for (int first = 0; first < columns; first += layer->held_columns) {
    dot_builder d = {.frame = frame,
                     .layer = layer,
                     .corner = *corner,
                     .input_buffer = pt_frame_buffer(frame, layer->product.input->tensor),
                     .weight_buffer = pt_frame_buffer(frame, layer->product.weight->tensor),
                     .rows = rows,
                     .columns = (int)pt_min64(layer->held_columns, columns - first)};
    d.corner.variables[1] = pt_build_affine(b, corner->variables[1], 1, first);
    multiply_columns(&d);
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < d.columns; column++)
        dots[row][first + column] = pt_build_total(b, pt_local_get(b, d.sums[row][column]));
  }
}
