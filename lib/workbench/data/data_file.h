/* The user's data, on its way to a model and back:
 *
 *   data_file, npy       one file as an array
 *   case, case_json      a folder with a model, its inputs and the expected outputs
 *   sources, samples     files and folders with many inputs each
 *   folders              which files of a folder those are
 *   labels, label_text   the right answers for `eval`
 *   classes              the answers that outputs give
 *   other_model          the same samples for a reference
 *   input_types, fit     the type, shape and layout in which the compiled code takes an array
 *   terminals            all of a model's inputs and outputs at once
 *   array, compare       operations on arrays, and their differences */
#ifndef PT_WORKBENCH_DATA_DATA_FILE_H
#define PT_WORKBENCH_DATA_DATA_FILE_H

#include "workbench/data/array.h"

#define PT_PICTURE_EXTENSIONS "png|jpg|jpeg|jpe|jfif"
#define PT_RECORDING_EXTENSIONS "wav|wave"
/* Those that Pantile does not decode. */
#define PT_OTHER_PICTURE_EXTENSIONS "bmp|gif|tif|tiff|webp|pgm|ppm|heic|avif"
#define PT_OTHER_RECORDING_EXTENSIONS "flac|ogg|mp3|m4a|opus"

typedef enum { PT_MEDIUM_NONE, PT_MEDIUM_PICTURE, PT_MEDIUM_RECORDING } pt_medium;
typedef enum { PT_FORMAT_OTHER, PT_FORMAT_PNG, PT_FORMAT_JPEG, PT_FORMAT_WAV } pt_media_format;

/* Element i is in channel i / stride % count. */
typedef struct {
  int64_t count, stride;
} pt_channel_axis;

typedef struct {
  const char *path;
  pt_array array;
  bool is_raw; /* bytes, which only the model can give a type and a shape */
  /* Such a file counts as raw, and has no elements, until it is decoded for an input. */
  pt_medium medium;
  pt_channel_axis channels; /* once it is */
} pt_data_file;

typedef PT_LIST(pt_data_file) pt_data_files;

/* .npy by its content, .pb by its name, and anything else raw, unless it is plainly text, a
 * picture, a recording or an archive. */
pt_data_file pt_read_data_file(pt_context *ctx, const char *path);
/* The same, but it also takes PNG, JPEG and WAV files. */
pt_data_file pt_read_input_file(pt_context *ctx, const char *path);

/* Without the dot; empty if there is none. */
const char *pt_extension_of(const char *path);
const char *pt_without_extension(pt_context *ctx, const char *path);
/* By the content. */
pt_media_format pt_media_format_of(pt_bytes bytes);
/* For a file that is named like one of those formats, and is in none. */
_Noreturn void pt_refuse_other_medium(pt_context *ctx, pt_bytes bytes);

/* The path of [NAME=]PATH. Without a name, `*name` is NULL. */
const char *pt_split_data_argument(pt_context *ctx, const char *text, const char **name);
/* [NAME=]FILE, by pt_read_data_file. The array has that name or none, whatever the file says. */
pt_data_file pt_read_data_argument(pt_context *ctx, const char *text);

#endif
