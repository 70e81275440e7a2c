/* Which kind of file holds a tensor. Any bytes of the right length pass for raw elements, so
 * whatever is plainly something else must be refused here. */
#include "workbench/data/data_file.h"

#include "compile/arguments.h"
#include "support/os.h"
#include "workbench/data/npy.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
  const char *name, *signature;
  size_t offset, size_bytes;
} file_format;

#define FORMAT(name, offset, signature) {name, signature, offset, sizeof(signature) - 1}

/* Four bytes or more each, which a real tensor is most unlikely to start with. */
static const file_format formats[] = {
    FORMAT("a PNG picture", 0, "\x89PNG\r\n\x1a\n"),
    FORMAT("a JPEG picture", 6, "JFIF\0"),
    FORMAT("a JPEG picture", 6, "Exif\0\0"),
    FORMAT("a GIF picture", 0, "GIF87a"),
    FORMAT("a GIF picture", 0, "GIF89a"),
    FORMAT("a WebP picture", 8, "WEBPVP8"),
    FORMAT("a WAV recording", 8, "WAVE"),
    FORMAT("a FLAC recording", 0, "fLaC"),
    FORMAT("an Ogg recording", 0, "OggS\0"),
    FORMAT("a zip archive, such as .npz or PyTorch's .pt", 0, "PK\3\4"),
    FORMAT("a gzip archive", 0, "\x1f\x8b\x08\x08"),
    FORMAT("a gzip archive", 0, "\x1f\x8b\x08\0"),
    FORMAT("an HDF5 file", 0, "\x89HDF\r\n\x1a\n"),
    FORMAT("a MATLAB file", 0, "MATLAB "),
};

/* Samples do take these values, so they count only where the name does not say raw. */
static const file_format likely_formats[] = {
    FORMAT("a JPEG picture", 0, "\xff\xd8\xff"),  FORMAT("a TIFF picture", 0, "II*\0"),
    FORMAT("a TIFF picture", 0, "MM\0*"),         FORMAT("a PGM picture", 0, "P5\n"),
    FORMAT("a PPM picture", 0, "P6\n"),           FORMAT("a gzip archive", 0, "\x1f\x8b\x08"),
    FORMAT("a Python pickle", 0, "\x80\x04\x95"), FORMAT("a Python pickle", 0, "\x80\x05\x95"),
    FORMAT("text in UTF-8", 0, "\xef\xbb\xbf"),
};

static const char *format_among(const file_format *known, int count, pt_bytes bytes) {
  for (const file_format *f = known; f < known + count; f++)
    if (bytes.size >= f->offset + f->size_bytes &&
        memcmp(bytes.data + f->offset, f->signature, f->size_bytes) == 0)
      return f->name;
  return NULL;
}

/* Two letters, and the file's own size. */
static bool is_bmp(pt_bytes bytes) {
  enum { HEADER_BYTES = 26 };
  return bytes.size >= HEADER_BYTES && memcmp(bytes.data, "BM", 2) == 0 &&
         pt_scalar_read(PT_U32, bytes.data + 2, 0).i == (int64_t)bytes.size;
}

/* Characters of `width` bytes: no control codes, and mostly ASCII. Without a byte order mark, text
 * that is meant as a tensor has a digit somewhere. */
static bool is_text_of_width(pt_bytes bytes, size_t width, bool is_big_endian) {
  enum { BYTE_ORDER_MARK = 0xFEFF, ASCII_END = 128, LEAST_ASCII_FOR_EACH_OTHER = 4 };
  size_t ascii_count = 0, other_count = 0;
  bool is_meant = false;
  for (size_t at = 0; at + width <= bytes.size; at += width) {
    uint32_t code = 0;
    for (size_t i = 0; i < width; i++)
      code = code << 8 | bytes.data[at + (is_big_endian ? i : width - 1 - i)];
    if (at == 0 && code == BYTE_ORDER_MARK) {
      is_meant = true;
    } else if (code >= ASCII_END) {
      other_count++;
    } else if (isprint((int)code) || isspace((int)code)) {
      ascii_count++;
      is_meant |= isdigit((int)code) != 0;
    } else {
      return false;
    }
  }
  return is_meant && ascii_count > 0 && ascii_count >= other_count * LEAST_ASCII_FOR_EACH_OTHER;
}

static const char *text_encoding(pt_bytes bytes) {
  if (is_text_of_width(bytes, 1, false))
    return "text";
  if (is_text_of_width(bytes, 2, false) || is_text_of_width(bytes, 2, true))
    return "text in UTF-16";
  if (is_text_of_width(bytes, 4, false) || is_text_of_width(bytes, 4, true))
    return "text in UTF-32";
  return NULL;
}

static const char *format_by_name(const char *extension) {
  static const struct {
    const char *extensions, *name;
  } named[] = {
      {"csv|tsv", "text (CSV)"},
      {"json", "text (JSON)"},
      {"c|cc|cpp|h|hpp|inc", "text (C source)"},
      {"txt|hex|yaml|yml|xml|pbtxt", "text"},
      {PT_PICTURE_EXTENSIONS "|" PT_OTHER_PICTURE_EXTENSIONS, "a picture"},
      {PT_RECORDING_EXTENSIONS "|" PT_OTHER_RECORDING_EXTENSIONS, "a recording"},
      {"npz", "an archive of arrays"},
      {"gz|bz2|xz|zst|zip|tar", "an archive"},
      {"pkl|pickle|pt|pth|safetensors|h5|mat|xlsx", "another program's format"},
  };
  for (int i = 0; i < PT_COUNT(named); i++)
    if (pt_find_choice(named[i].extensions, extension) >= 0)
      return named[i].name;
  return NULL;
}

static const char *certain_format(pt_bytes bytes) {
  return is_bmp(bytes) ? "a BMP picture" : format_among(formats, PT_COUNT(formats), bytes);
}

static bool is_named_raw(const char *extension) {
  return pt_find_choice("bin|raw|pcm|rgb|gray|yuv", extension) >= 0;
}

static void check_is_raw(pt_context *ctx, pt_bytes bytes, const char *extension) {
  const char *format = certain_format(bytes);
  if (format)
    pt_fail(ctx, "this is %s, not a tensor; load it in Python, and save an array with numpy.save",
            format);
  if (is_named_raw(extension))
    return;
  format = format_by_name(extension);
  if (!format)
    format = format_among(likely_formats, PT_COUNT(likely_formats), bytes);
  if (!format)
    format = text_encoding(bytes);
  if (format)
    pt_fail(ctx,
            "this is %s, not a tensor; load it in Python, and save an array with numpy.save. "
            "If it does hold raw elements, end its name in .bin",
            format);
}

const char *pt_extension_of(const char *path) {
  const char *dot = strrchr(pt_base_name(path), '.');
  return dot ? dot + 1 : "";
}

const char *pt_without_extension(pt_context *ctx, const char *path) {
  const char *dot = strrchr(pt_base_name(path), '.');
  return dot ? pt_format(ctx, "%.*s", (int)(dot - path), path) : path;
}

pt_media_format pt_media_format_of(pt_bytes bytes) {
  static const file_format signatures[] = {[PT_FORMAT_PNG] = FORMAT("PNG", 0, "\x89PNG"),
                                           [PT_FORMAT_JPEG] = FORMAT("JPEG", 0, "\xff\xd8\xff"),
                                           [PT_FORMAT_WAV] = FORMAT("WAV", 8, "WAVE")};
  for (pt_media_format format = PT_FORMAT_PNG; format <= PT_FORMAT_WAV; format++)
    if (format_among(&signatures[format], 1, bytes))
      return format;
  return PT_FORMAT_OTHER;
}

void pt_refuse_other_medium(pt_context *ctx, pt_bytes bytes) {
  const char *format = certain_format(bytes);
  if (!format)
    format = format_among(likely_formats, PT_COUNT(likely_formats), bytes);
  if (!format)
    format = text_encoding(bytes);
  if (!format)
    format = bytes.size == 0 ? "empty" : "of an unknown format";
  pt_fail(ctx, "despite its name, this file is %s; Pantile decodes PNG, JPEG and WAV", format);
}

static pt_medium medium_of(pt_context *ctx, pt_bytes bytes, const char *extension) {
  pt_media_format format = pt_media_format_of(bytes);
  if (format == PT_FORMAT_OTHER &&
      pt_find_choice(PT_PICTURE_EXTENSIONS "|" PT_RECORDING_EXTENSIONS, extension) >= 0)
    pt_refuse_other_medium(ctx, bytes);
  if (format == PT_FORMAT_OTHER || (is_named_raw(extension) && !certain_format(bytes)))
    return PT_MEDIUM_NONE;
  return format == PT_FORMAT_WAV ? PT_MEDIUM_RECORDING : PT_MEDIUM_PICTURE;
}

static pt_data_file read_file(pt_context *ctx, const char *path, bool takes_media) {
  const char *outer = ctx->file, *extension = pt_extension_of(path);
  ctx->file = NULL;
  pt_bytes bytes = pt_read_file(ctx, path);
  ctx->file = path;
  pt_data_file file = {.path = path};
  if (pt_is_npy(bytes) || strcasecmp(extension, "npy") == 0) {
    file.array = pt_read_npy(ctx, bytes);
  } else if (strcasecmp(extension, "pb") == 0) {
    file.array = pt_read_tensor_proto(ctx, bytes);
  } else {
    file.medium = takes_media ? medium_of(ctx, bytes, extension) : PT_MEDIUM_NONE;
    if (file.medium == PT_MEDIUM_NONE)
      check_is_raw(ctx, bytes, extension);
    file.array =
        (pt_array){.type = PT_U8, .shape = PT_SHAPE((int64_t)bytes.size), .data = bytes.data};
    file.is_raw = true;
  }
  ctx->file = outer;
  return file;
}

pt_data_file pt_read_data_file(pt_context *ctx, const char *path) {
  return read_file(ctx, path, false);
}
pt_data_file pt_read_input_file(pt_context *ctx, const char *path) {
  return read_file(ctx, path, true);
}

/* Names and paths may both hold "=": the path is the longest ending that exists. */
const char *pt_split_data_argument(pt_context *ctx, const char *text, const char **name) {
  const char *path = text;
  while (access(path, F_OK) != 0 && strchr(path, '='))
    path = strchr(path, '=') + 1;
  *name = path == text ? NULL : pt_format(ctx, "%.*s", (int)(path - text - 1), text);
  return path;
}

pt_data_file pt_read_data_argument(pt_context *ctx, const char *text) {
  const char *name;
  pt_data_file file = pt_read_data_file(ctx, pt_split_data_argument(ctx, text, &name));
  file.array.name = name;
  return file;
}
