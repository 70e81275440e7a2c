#include "workbench/data/folders.h"

#include "compile/arguments.h"
#include "support/os.h"
#include "support/words.h"
#include "workbench/data/case.h"
#include "workbench/files/files.h"
#include "workbench/print/text.h"

#include <stdlib.h>
#include <string.h>

/* Links may lead in a circle. */
enum { MAX_DEPTH = 4 };

int pt_compare_texts(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool differ_only_in_numbers(const char *a, const char *b) {
  static const char digits[] = "0123456789";
  for (;; a++, b++) {
    a += strspn(a, digits);
    b += strspn(b, digits);
    if (*a != *b || !*a)
      return *a == *b;
  }
}

/* Numbered files go by their numbers, and any others by their names' bytes. */
static void put_in_order(pt_context *ctx, pt_path_list paths, bool order_matters) {
  for (int i = 1; i < paths.count; i++)
    if (!differ_only_in_numbers(paths.items[0], paths.items[i])) {
      qsort((void *)paths.items, (size_t)paths.count, sizeof *paths.items, pt_compare_texts);
      return;
    }
  for (int i = 1; order_matters && i < paths.count; i++)
    if (strcmp(paths.items[i - 1], paths.items[i]) > 0) {
      pt_warning(ctx,
                 "'%s' is taken before '%s', by their numbers; labels in another order must name "
                 "their files",
                 pt_base_name(paths.items[i - 1]), pt_base_name(paths.items[i]));
      return;
    }
}

static bool has_extension(const char *path, const char *extensions) {
  return pt_find_choice(extensions, pt_extension_of(path)) >= 0;
}

static pt_path_list files_among(pt_context *ctx, pt_path_list paths, const char *start,
                                const char *extensions) {
  pt_path_list found = {0};
  for (int i = 0; i < paths.count; i++)
    if (has_extension(paths.items[i], extensions) && !pt_is_folder(paths.items[i]) &&
        pt_starts_with(pt_base_name(paths.items[i]), start))
      PT_PUSH(ctx, found, paths.items[i]);
  return found;
}

/* A folder of test data has expected outputs too. */
static pt_path_list arrays_among(pt_context *ctx, pt_path_list paths) {
  static const char *const kinds[][2] = {
      {"input_", "npy"}, {"", "npy"}, {"input_", "pb"}, {"", "pb"}, {"", "bin"}};
  pt_path_list found = {0};
  for (int i = 0; i < PT_COUNT(kinds) && found.count == 0; i++)
    found = files_among(ctx, paths, kinds[i][0], kinds[i][1]);
  return found;
}

/* The most numerous kind counts, since labels may lie among pictures, and a plot among arrays. */
static pt_path_list samples_among(pt_context *ctx, pt_path_list paths) {
  pt_path_list found = arrays_among(ctx, paths);
  pt_path_list pictures = files_among(ctx, paths, "", PT_PICTURE_EXTENSIONS);
  pt_path_list recordings = files_among(ctx, paths, "", PT_RECORDING_EXTENSIONS);
  if (pictures.count > found.count)
    found = pictures;
  if (recordings.count > found.count)
    found = recordings;
  pt_path_list others =
      files_among(ctx, paths, "", PT_OTHER_PICTURE_EXTENSIONS "|" PT_OTHER_RECORDING_EXTENSIONS);
  if (others.count > 0)
    pt_warning(ctx, "passing over %s such as '%s'; convert them to PNG, JPEG or WAV",
               pt_counted(ctx, others.count, "file"), others.items[0]);
  return found;
}

/* Archives from macOS have a __MACOSX. Listings leave out the names that start with a dot. */
static pt_path_list subfolders_among(pt_context *ctx, pt_path_list paths) {
  pt_path_list found = {0};
  for (int i = 0; i < paths.count; i++)
    if (pt_is_folder(paths.items[i]) && strncmp(pt_base_name(paths.items[i]), "__", 2) != 0)
      PT_PUSH(ctx, found, paths.items[i]);
  put_in_order(ctx, found, false);
  return found;
}

static void add_entries(pt_context *ctx, pt_folder_entries *entries, pt_path_list paths,
                        const char *class_name) {
  for (int i = 0; i < paths.count; i++)
    PT_PUSH(ctx, *entries, (pt_folder_entry){.path = paths.items[i], .class_name = class_name});
}

static void add_class(pt_context *ctx, pt_folder_entries *entries, const char *folder,
                      const char *class_name, int depth) {
  pt_path_list all = pt_list_folder(ctx, folder, "*"), paths = samples_among(ctx, all);
  put_in_order(ctx, paths, false);
  add_entries(ctx, entries, paths, class_name);
  pt_path_list subfolders = subfolders_among(ctx, all);
  for (int i = 0; i < subfolders.count && depth < MAX_DEPTH; i++)
    add_class(ctx, entries, subfolders.items[i], class_name, depth + 1);
}

static pt_folder_entries inputs_of_case(pt_context *ctx, pt_path_list sets, int position) {
  pt_folder_entries entries = {0};
  for (int i = 0; i < sets.count; i++) {
    pt_path_list inputs = pt_numbered_files(ctx, sets.items[i], "input");
    if (position >= inputs.count)
      pt_fail(ctx, "'%s' has no input_%d", sets.items[i], position);
    PT_PUSH(ctx, entries, (pt_folder_entry){.path = inputs.items[position]});
  }
  return entries;
}

pt_folder_entries pt_samples_in_folder(pt_context *ctx, const char *folder, int position,
                                       bool order_matters) {
  pt_path_list sets = pt_list_folder(ctx, folder, "test_data_set_*");
  if (sets.count > 0)
    return inputs_of_case(ctx, sets, position);
  pt_path_list all = pt_list_folder(ctx, folder, "*");
  pt_path_list own = samples_among(ctx, all), subfolders = subfolders_among(ctx, all);
  pt_folder_entries entries = {0};
  for (int i = 0; i < subfolders.count; i++)
    add_class(ctx, &entries, subfolders.items[i], pt_base_name(subfolders.items[i]), 1);
  if (own.count == 0 && entries.count == 0)
    pt_fail(ctx, "expected .npy, .pb, .bin, PNG, JPEG or WAV files in '%s', but found none",
            folder);
  if (own.count > 0 && entries.count > 0)
    pt_warning(ctx, "'%s' has %s of its own and %d in subfolders; taking only %s", folder,
               pt_counted(ctx, own.count, "file"), entries.count,
               own.count < entries.count ? "those in subfolders" : "its own");
  if (own.count < entries.count)
    return entries;
  put_in_order(ctx, own, order_matters);
  entries.count = 0;
  add_entries(ctx, &entries, own, NULL);
  return entries;
}
