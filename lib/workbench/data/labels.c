#include "workbench/data/labels.h"

#include "support/os.h"
#include "workbench/data/folders.h"
#include "workbench/data/label_text.h"
#include "workbench/data/npy.h"
#include "workbench/print/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  pt_context *ctx;
  pt_samples samples;
  pt_answer_form form;
  int64_t count; /* of answers */
  int64_t *classes;
  pt_text_list names;
  pt_map by_name; /* to its place among the names */
} label_reader;

static void name_classes(label_reader *reader, pt_text_list names) {
  reader->names = names;
  for (int i = 0; i < names.count; i++)
    if (!pt_map_get_text(&reader->by_name, names.items[i]))
      pt_map_put_text(reader->ctx, &reader->by_name, names.items[i], (void *)&names.items[i]);
}

static void read_class_names(label_reader *reader, const char *given) {
  pt_context *ctx = reader->ctx;
  pt_text_list names = {0};
  if (access(given, F_OK) == 0 || !strchr(given, ',')) {
    pt_bytes file = pt_read_file(ctx, given);
    ctx->file = given;
    names = pt_text_lines(ctx, file);
  } else {
    char *rest = pt_format(ctx, "%s", given);
    for (const char *name; (name = pt_take_field(&rest, ","));)
      PT_PUSH(ctx, names, name + strspn(name, " "));
  }
  if (reader->form.class_count > 0 && names.count != reader->form.class_count)
    pt_fail(ctx, "--classes has %s, but the model scores %" PRId64 " classes",
            pt_counted(ctx, names.count, "name"), reader->form.class_count);
  name_classes(reader, names);
  ctx->file = NULL;
}

/* By name, or else as a number; NaN if it is neither. */
static double label_of(const label_reader *reader, const char *text) {
  const char **name = pt_map_get_text(&reader->by_name, text);
  if (name)
    return (double)(name - reader->names.items);
  char *end;
  double number = strtod(text, &end);
  return end == text || *end ? NAN : number;
}

/* Against a single score, a label may be a probability too. */
static void set_label(label_reader *reader, int64_t answer, double label) {
  int64_t class_count = reader->form.class_count > 0 ? reader->form.class_count : INT32_MAX;
  if (reader->form.kind == PT_ANSWER_SCORE && label >= 0 && label <= 1)
    label = label > 0.5;
  if (!(label >= 0 && label < (double)class_count) || label != floor(label))
    pt_fail(reader->ctx, "label %" PRId64 " is %g, but the model's classes are 0 to %" PRId64,
            answer, label, class_count - 1);
  reader->classes[answer] = (int64_t)label;
}

static void label_sample(label_reader *reader, int sample, double label) {
  for (int64_t i = 0; i < reader->form.count; i++)
    set_label(reader, sample * reader->form.count + i, label);
}

static void check_count(const label_reader *reader, int64_t count) {
  if (count != reader->count)
    pt_fail(reader->ctx, "expected %s for %s, but found %" PRId64,
            pt_counted(reader->ctx, reader->count, "label"),
            pt_counted(reader->ctx, reader->samples.count, "sample"), count);
}

/* Labels, or for each a row of scores, such as a one-hot one. */
static void read_array(label_reader *reader, pt_array array) {
  int64_t count = pt_shape_count(array.shape), class_count = reader->form.class_count;
  bool has_rows = array.shape.rank > 1 && array.shape.dims[array.shape.rank - 1] == class_count &&
                  count == reader->count * class_count;
  check_count(reader, has_rows ? reader->count : count);
  for (int64_t i = 0; i < reader->count; i++)
    set_label(reader, i,
              has_rows ? (double)pt_largest_of(array, i * class_count, class_count, 1)
                       : pt_array_number(array, i));
}

static double known_label(const label_reader *reader, const char *text) {
  double label = label_of(reader, text);
  if (isnan(label))
    pt_fail(reader->ctx, "'%s' is neither a number nor one of --classes", text);
  return label;
}

/* "b/c" of "a/b/c", and NULL of "c". */
static const char *without_first_folder(const char *path) {
  const char *slash = strchr(path, '/');
  return slash ? slash + 1 : NULL;
}

/* In place of the label of a name that several lines end in, unless they agree. */
static const char in_doubt[] = "";

static void add_endings(pt_context *ctx, pt_map *labels, const char *path, const char *label) {
  for (; path; path = without_first_folder(path)) {
    const char *earlier = pt_map_get_text(labels, path);
    pt_map_put_text(ctx, labels, path,
                    (void *)(earlier && strcmp(earlier, label) != 0 ? in_doubt : label));
  }
}

static const char *label_of_longest_ending(const pt_map *labels, const char *path) {
  const char *label = NULL;
  for (; path && !label; path = without_first_folder(path))
    label = pt_map_get_text(labels, path);
  return label;
}

/* Lines name their files with or without folders and extensions. */
static void read_named_lines(label_reader *reader, pt_label_lines lines) {
  pt_context *ctx = reader->ctx;
  pt_map labels = {0}, takers = {0};
  for (int i = 0; i < lines.count; i++) {
    char *path = pt_format(ctx, "%s", lines.items[i].file);
    for (char *slash = path; (slash = strchr(slash, '\\'));)
      *slash = '/';
    add_endings(ctx, &labels, path, lines.items[i].label);
  }
  for (int i = 0; i < reader->samples.count; i++) {
    const char *path = reader->samples.items[i].source->data.path;
    const char *label = label_of_longest_ending(&labels, path);
    if (!label)
      label = label_of_longest_ending(&labels, pt_without_extension(ctx, path));
    if (!label)
      pt_fail(ctx, "no line names '%s'; expected FILE,LABEL on each, or only a label", path);
    if (label == in_doubt)
      pt_fail(ctx, "several lines name '%s', with different labels", path);
    const char *other = pt_map_get(&takers, label);
    if (other && strcmp(other, path) != 0)
      pt_fail(ctx, "one line stands for both '%s' and '%s'; give each its own", other, path);
    pt_map_put(ctx, &takers, label, (void *)path);
    label_sample(reader, i, known_label(reader, label));
  }
}

static void read_text(label_reader *reader, pt_text_list text) {
  pt_label_lines lines = pt_parse_label_lines(reader->ctx, text);
  if (lines.count > 0 && lines.items[0].file) {
    read_named_lines(reader, lines);
    return;
  }
  bool has_heading =
      lines.count == reader->count + 1 && isnan(label_of(reader, lines.items[0].label));
  int first = has_heading ? 1 : 0;
  check_count(reader, lines.count - first);
  for (int i = first; i < lines.count; i++)
    set_label(reader, i - first, known_label(reader, lines.items[i].label));
}

static void read_file(label_reader *reader, const char *path) {
  pt_context *ctx = reader->ctx;
  pt_bytes bytes = pt_read_file(ctx, path);
  ctx->file = path;
  if (pt_is_npy(bytes) || pt_find_choice("npy|pb", pt_extension_of(path)) >= 0)
    read_array(reader, pt_read_data_file(ctx, path).array);
  else
    read_text(reader, pt_text_lines(ctx, bytes));
}

/* As torchvision and Keras do, number the folders in the order of their names. Folders that are
 * named by number are that class. */
static void name_classes_by_folder(label_reader *reader) {
  pt_context *ctx = reader->ctx;
  pt_text_list names = {0};
  pt_map seen = {0};
  bool are_classes = true;
  for (int i = 0; i < reader->samples.count; i++) {
    const char *name = reader->samples.items[i].source->class_name;
    if (pt_map_get_text(&seen, name))
      continue;
    pt_map_put_text(ctx, &seen, name, (void *)name);
    PT_PUSH(ctx, names, name);
    double number = label_of(reader, name);
    are_classes &=
        number >= 0 && (reader->form.class_count == 0 || number < (double)reader->form.class_count);
  }
  if (names.count > 1)
    qsort((void *)names.items, (size_t)names.count, sizeof *names.items, pt_compare_texts);
  for (int i = 1; i < names.count; i++)
    if (label_of(reader, names.items[i - 1]) > label_of(reader, names.items[i]))
      pt_warning(ctx,
                 "the folders' numbers and names give different orders, and the %s count; "
                 "--classes states the order that the model was trained with",
                 are_classes ? "numbers" : "names");
  if (are_classes)
    return;
  if (reader->form.class_count > 0 && names.count != reader->form.class_count)
    pt_fail(ctx,
            "the samples lie in %s, but the model scores %" PRId64
            " classes; name all of them in order with --classes",
            pt_counted(ctx, names.count, "folder"), reader->form.class_count);
  name_classes(reader, names);
}

static bool lie_in_classes(pt_samples samples) {
  for (int i = 0; i < samples.count; i++)
    if (!samples.items[i].source->class_name)
      return false;
  return true;
}

static void read_folders(label_reader *reader) {
  if (reader->names.count == 0)
    name_classes_by_folder(reader);
  for (int i = 0; i < reader->samples.count; i++)
    label_sample(reader, i, known_label(reader, reader->samples.items[i].source->class_name));
}

pt_labels pt_read_labels(pt_workbench *w, pt_samples samples, pt_answer_form form) {
  pt_context *ctx = w->ctx;
  const char *model_path = ctx->file;
  label_reader reader = {
      .ctx = ctx, .samples = samples, .form = form, .count = samples.count * form.count};
  ctx->file = NULL;
  if (w->settings.classes)
    read_class_names(&reader, w->settings.classes);
  if (w->settings.labels || lie_in_classes(samples))
    reader.classes = PT_NEW_ARRAY(ctx, int64_t, reader.count);
  if (w->settings.labels)
    read_file(&reader, w->settings.labels);
  else if (reader.classes)
    read_folders(&reader);
  ctx->file = model_path;
  return (pt_labels){.classes = reader.classes, .names = reader.names};
}
