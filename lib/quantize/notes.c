/* Each note is one entry of the metadata:
 *
 *   pantile.tensor.NAME   LOW HIGH AXIS GAIN_COUNT GAIN... ORIGINAL
 *   pantile.layout.NAME   nchw */
#include "quantize/notes.h"

#include "import/tflite/tflite.h"
#include "support/stream.h"
#include "support/words.h"

#include <stdlib.h>
#include <string.h>

#define TENSOR_KEY "pantile.tensor."
#define LAYOUT_KEY "pantile.layout."

void pt_write_tensor_note(pt_writer *writer, pt_tensor_note note) {
  pt_stream *text = pt_stream_create(writer->ctx);
  fprintf(text->file, "%g %g %d %" PRId64, note.low, note.high, note.axis, note.gain_count);
  for (int64_t i = 0; i < note.gain_count; i++)
    fprintf(text->file, " %.8g", note.gains[i]);
  fprintf(text->file, " %s%c", note.original, '\0');
  pt_write_metadata(writer, pt_format(writer->ctx, TENSOR_KEY "%s", note.name),
                    (const char *)pt_stream_bytes(text).data);
}

void pt_write_layout_note(pt_writer *writer, const char *name) {
  pt_write_metadata(writer, pt_format(writer->ctx, LAYOUT_KEY "%s", name), "nchw");
}

static double read_number(pt_context *ctx, const Onnx__Entry *entry, char **rest) {
  const char *start = *rest;
  double number = strtod(start, rest);
  if (*rest == start || **rest != ' ')
    pt_fail(ctx, "the file's metadata '%s' is damaged; quantize the model again", entry->key);
  return number;
}

static int read_count(pt_context *ctx, const Onnx__Entry *entry, char **rest, size_t most) {
  double number = read_number(ctx, entry, rest);
  return number >= 0 && number <= (double)most ? (int)number : (int)most;
}

static pt_tensor_note read_note(pt_context *ctx, const Onnx__Entry *entry) {
  char *rest = entry->value;
  pt_tensor_note note = {.name = entry->key + strlen(TENSOR_KEY)};
  note.low = read_number(ctx, entry, &rest);
  note.high = read_number(ctx, entry, &rest);
  note.axis = read_count(ctx, entry, &rest, PT_MAX_RANK);
  note.gain_count = read_count(ctx, entry, &rest, strlen(rest));
  float *gains = PT_NEW_ARRAY(ctx, float, note.gain_count);
  for (int64_t i = 0; i < note.gain_count; i++)
    gains[i] = (float)read_number(ctx, entry, &rest);
  note.gains = gains;
  note.original = rest + 1;
  return note;
}

pt_tensor_notes pt_read_tensor_notes(pt_context *ctx, pt_bytes file) {
  pt_tensor_notes notes = {0};
  const Onnx__Model *model = pt_is_tflite(file) ? NULL
                                                : pt_onnx_unpack(ctx, &onnx__model__descriptor,
                                                                 file, "graph", &(pt_span_list){0});
  for (size_t i = 0; model && i < model->n_metadata; i++) {
    const Onnx__Entry *entry = model->metadata[i];
    if (pt_starts_with(entry->key, LAYOUT_KEY))
      PT_PUSH(ctx, notes.channels_first, entry->key + strlen(LAYOUT_KEY));
    if (pt_starts_with(entry->key, TENSOR_KEY))
      PT_PUSH(ctx, notes.changes, read_note(ctx, entry));
  }
  return notes;
}
