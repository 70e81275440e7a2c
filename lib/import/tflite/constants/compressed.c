/* TFLite Micro's compressed constants. TFLM_DECODE has two inputs for each: a string of bits, and
 * an ancillary tensor of a 16-byte header and then tables.
 *
 *   method    each element is                        the tables hold
 *   palette   an index of 1 to 7 bits                the values, for each channel in turn
 *   Huffman   a code                                 a tree of look-up tables
 *   pruning   a bit, which is 0 for the zero point   the other values, in order */
#include "import/tflite/constants/encoded.h"

#include <string.h>

/* Bytes of the header. */
enum {
  HEADER_METHOD,
  HEADER_VERSION,
  HEADER_METHOD_VERSION = 4,
  HEADER_PARAMETERS,
  HEADER_TABLE_LENGTH,
  HEADER_BYTES = 16
};
enum { METHOD_PALETTE, METHOD_HUFFMAN, METHOD_PRUNING };
enum { MAX_INDEX_BITS = 7 };

typedef struct {
  pt_graph *graph;
  const pt_tflite_tensor *tensor;
  pt_bytes bits, tables;
  int64_t bits_taken;
  int64_t count, channel_stride; /* of the elements */
  uint8_t *elements;
} decoder;

uint8_t *pt_tflite_decoded_room(pt_context *ctx, const pt_tflite_tensor *tensor) {
  pt_shape_check(ctx, tensor->shape, tensor->type);
  int64_t size_bytes = pt_shape_count(tensor->shape) * pt_type_bytes(tensor->type);
  if (size_bytes > PT_MAX_FOLDED_BYTES)
    pt_fail(ctx, "tensor '%s' comes to %" PRId64 " bytes once it is decoded; the limit is %d",
            tensor->name, size_bytes, PT_MAX_FOLDED_BYTES);
  return PT_NEW_ARRAY(ctx, uint8_t, size_bytes);
}

static void require(const decoder *d, bool holds, const char *fault) {
  if (!holds)
    pt_fail(d->graph->ctx, "compressed tensor '%s' is damaged: %s", d->tensor->name, fault);
}

static decoder start(pt_graph *graph, const pt_tflite_tensor *tensor, pt_bytes bits,
                     pt_bytes tables) {
  if (pt_type_bits(tensor->type) == 4 || tensor->is_complex || tensor->is_resource)
    pt_fail(graph->ctx, "tensor '%s' has a type that cannot be compressed", tensor->name);
  pt_shape_check(graph->ctx, tensor->shape, tensor->type);
  decoder d = {.graph = graph, .tensor = tensor, .bits = bits, .tables = tables};
  int64_t strides[PT_MAX_RANK];
  pt_shape_strides(tensor->shape, strides);
  d.count = pt_shape_count(tensor->shape);
  d.channel_stride = tensor->quantization.count > 1 ? strides[tensor->quantization.axis] : 1;
  return d;
}

static void require_bits(const decoder *d, int64_t count) {
  require(d, count <= 8 * (int64_t)d->bits.size, "its bits end before its elements");
}

/* Each element takes a bit at least, so a short file cannot ask for much room. */
static void make_room(decoder *d) {
  require_bits(d, d->count);
  d->elements = pt_tflite_decoded_room(d->graph->ctx, d->tensor);
}

static pt_tensor *finish(const decoder *d) {
  pt_type type = d->tensor->type;
  return pt_constant(d->graph, type, d->tensor->shape,
                     pt_unpack_elements(d->graph->ctx, type, d->elements, d->count));
}

static int64_t channel_of(const decoder *d, int64_t element) {
  int64_t channels = d->tensor->quantization.count;
  return channels > 1 ? element / d->channel_stride % channels : 0;
}

/* Zeros follow the end, since a Huffman table may look further than the last code reaches. */
static int64_t peek_bits(const decoder *d, int64_t count) {
  int64_t value = 0;
  for (int64_t at = d->bits_taken; at < d->bits_taken + count; at++) {
    int byte = at / 8 < (int64_t)d->bits.size ? d->bits.data[at / 8] : 0;
    value = value << 1 | (byte >> (7 - at % 8) & 1);
  }
  return value;
}

static int64_t take_bits(decoder *d, int64_t count) {
  int64_t value = peek_bits(d, count);
  d->bits_taken += count;
  require_bits(d, d->bits_taken);
  return value;
}

static const uint8_t *table_entry(const decoder *d, int64_t entry, int64_t size_bytes) {
  require(d, entry < (int64_t)d->tables.size / size_bytes, "it refers to a value past its tables");
  return d->tables.data + entry * size_bytes;
}

static void copy_value(const decoder *d, int64_t element, int64_t entry) {
  int64_t size_bytes = pt_type_bytes(d->tensor->type);
  memcpy(d->elements + element * size_bytes, table_entry(d, entry, size_bytes), (size_t)size_bytes);
}

pt_tensor *pt_tflite_look_up_palette(pt_graph *graph, const pt_tflite_tensor *tensor,
                                     pt_tflite_palette palette) {
  decoder d = start(graph, tensor, palette.indices, palette.values);
  require(&d, palette.index_bits >= 1 && palette.index_bits <= MAX_INDEX_BITS,
          "an index must have 1 to 7 bits");
  make_room(&d);
  for (int64_t i = 0; i < d.count; i++) {
    int64_t index = take_bits(&d, palette.index_bits);
    require(&d, index < palette.table_length, "an index lies outside its table");
    copy_value(&d, i, channel_of(&d, i) * palette.table_length + index);
  }
  return finish(&d);
}

static pt_tensor *restore_pruned(decoder d) {
  pt_quantization quantization = d.tensor->quantization;
  make_room(&d);
  for (int64_t i = 0, taken = 0; i < d.count; i++)
    if (take_bits(&d, 1))
      copy_value(&d, i, taken++);
    else if (quantization.count > 0)
      pt_scalar_write(d.tensor->type, d.elements, i,
                      (pt_scalar){.i = quantization.zeros[channel_of(&d, i)]});
  return finish(&d);
}

typedef struct {
  pt_type entry_type;
  int64_t first_bits; /* that the first table looks at */
} huffman_form;

/* An entry is a flag, a count of 4 bits, and a number. With the flag, the number is the symbol, and
 * the count says how many of the bits that were looked at belong to its code. Without it, the next
 * table lies that number of entries on, and looks at one bit more than the count. */
static pt_scalar take_symbol(decoder *d, huffman_form form) {
  enum { COUNT_BITS = 4 };
  pt_type entry_type = form.entry_type;
  int number_bits = pt_type_bits(entry_type) - 1 - COUNT_BITS;
  for (int64_t at = 0, width = form.first_bits;;) {
    at += peek_bits(d, width);
    int64_t entry = pt_scalar_read(entry_type, table_entry(d, at, pt_type_bytes(entry_type)), 0).i;
    int64_t number = entry & ((1 << number_bits) - 1);
    int64_t count = entry >> number_bits & ((1 << COUNT_BITS) - 1);
    if (entry >> (number_bits + COUNT_BITS)) {
      take_bits(d, count < width ? count : width);
      return pt_scalar_cast(PT_I64, (pt_scalar){.i = number}, d->tensor->type);
    }
    take_bits(d, width);
    at += number;
    width = count + 1;
  }
}

/* A code of no bits would be the start of every other, so only a lone symbol can have it. Returns
 * that symbol, which then fills the first table and is every element, or NULL. */
static pt_expr *lone_symbol(decoder d, huffman_form form) {
  assert(form.first_bits >= 1 && form.first_bits <= 16);
  pt_scalar first = take_symbol(&d, form);
  if (d.bits_taken > 0)
    return NULL;
  int64_t size_bytes = pt_type_bytes(form.entry_type);
  for (int64_t i = 1; i < 1 << form.first_bits; i++)
    if (memcmp(table_entry(&d, i, size_bytes), d.tables.data, (size_t)size_bytes) != 0)
      return NULL;
  return pt_integer(d.graph, d.tensor->type, first.i);
}

/* The lowest bit of the parameters says that entries have 32 bits, not 16. The upper four are one
 * less than the bits that the first table looks at. */
static pt_tensor *decode_huffman(decoder d, int parameters) {
  pt_type type = d.tensor->type;
  huffman_form form = {.entry_type = parameters & 1 ? PT_U32 : PT_U16,
                       .first_bits = (parameters >> 4) + 1};
  require(&d, type == PT_I8 || (type == PT_I16 && form.entry_type == PT_U32),
          "Huffman codes give int8, or from tables of 32 bits also int16");
  pt_expr *lone = d.count > 0 ? lone_symbol(d, form) : NULL;
  if (lone)
    return pt_compute(type, d.tensor->shape, lone);
  make_room(&d);
  for (int64_t i = 0; i < d.count; i++) {
    int64_t code_start = d.bits_taken;
    pt_scalar_write(type, d.elements, i, take_symbol(&d, form));
    require(&d, d.bits_taken > code_start, "one of several Huffman codes has no bits");
  }
  return finish(&d);
}

pt_tensor *pt_tflite_decode(pt_graph *graph, const pt_tflite_tensor *tensor, pt_bytes encoded,
                            pt_bytes ancillary) {
  const uint8_t *header = ancillary.data;
  if (ancillary.size < HEADER_BYTES)
    pt_fail(graph->ctx, "compressed tensor '%s' is damaged: its header has %zu bytes, not %d",
            tensor->name, ancillary.size, HEADER_BYTES);
  if (header[HEADER_METHOD] > METHOD_PRUNING || header[HEADER_VERSION] != 1 ||
      header[HEADER_METHOD_VERSION] != 1)
    pt_fail(graph->ctx,
            "tensor '%s' is compressed by method %d in version %d.%d; only look-up tables (0), "
            "Huffman codes (1) and pruning (2) in version 1.1 are supported",
            tensor->name, header[HEADER_METHOD], header[HEADER_VERSION],
            header[HEADER_METHOD_VERSION]);
  pt_bytes tables = {header + HEADER_BYTES, ancillary.size - HEADER_BYTES};
  if (header[HEADER_METHOD] == METHOD_PRUNING)
    return restore_pruned(start(graph, tensor, encoded, tables));
  if (header[HEADER_METHOD] == METHOD_HUFFMAN)
    return decode_huffman(start(graph, tensor, encoded, tables), header[HEADER_PARAMETERS]);
  pt_tflite_palette palette = {.indices = encoded,
                               .values = tables,
                               .index_bits = header[HEADER_PARAMETERS] & MAX_INDEX_BITS,
                               .table_length = header[HEADER_TABLE_LENGTH]};
  return pt_tflite_look_up_palette(graph, tensor, palette);
}
