/* Weights in files beside the model. A model must not be able to read anything else. */
#include "import/onnx/tensor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *entry(const Onnx__Tensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external; i++)
    if (strcmp(tensor->external[i]->key, key) == 0)
      return tensor->external[i]->value;
  return NULL;
}

static uint64_t number(pt_context *ctx, const Onnx__Tensor *tensor, const char *key,
                       uint64_t absent) {
  const char *text = entry(tensor, key);
  if (!text)
    return absent;
  if (text[0] == '\0' || text[strspn(text, "0123456789")] != '\0')
    pt_fail(ctx, "tensor '%s' gives its external data the %s '%s'", tensor->name, key, text);
  return strtoull(text, NULL, 10);
}

static bool climbs(const char *location) {
  for (const char *at = location; (at = strstr(at, "..")); at++)
    if ((at == location || at[-1] == '/') && (at[2] == '\0' || at[2] == '/'))
      return true;
  return false;
}

/* With every link followed. */
static const char *true_path(const pt_onnx_storage *storage, const char *name,
                             const char *location) {
  pt_context *ctx = storage->ctx;
  char folder[PATH_MAX], path[PATH_MAX];
  bool inside = location[0] != '/' && !climbs(location);
  if (inside) {
    if (!realpath(storage->folder, folder) ||
        !realpath(pt_format(ctx, "%s/%s", folder, location), path))
      pt_fail(ctx, "cannot read '%s', which holds tensor '%s': %s; it belongs beside the model",
              location, name, strerror(errno));
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    inside = strncmp(path, folder, length) == 0 && path[length] == '/';
  }
  if (!inside)
    pt_fail(ctx, "tensor '%s' has its data in '%s', which is outside the model's folder", name,
            location);
  return pt_format(ctx, "%s", path);
}

pt_bytes pt_onnx_external_data(pt_onnx_storage *storage, const Onnx__Tensor *tensor,
                               size_t size_bytes) {
  pt_context *ctx = storage->ctx;
  const char *location = entry(tensor, "location");
  if (!location || !location[0])
    pt_fail(ctx, "tensor '%s' has external data, but names no file", tensor->name);
  if (!storage->folder)
    pt_fail(ctx, "tensor '%s' has its data in '%s', but there is no folder to look in",
            tensor->name, location);

  const char *path = true_path(storage, tensor->name, location);
  pt_bytes *file = pt_map_get_text(&storage->files, path);
  if (!file) {
    file = PT_NEW(ctx, pt_bytes);
    *file = pt_read_file(ctx, path);
    pt_allow_for_file(ctx, *file);
    pt_map_put_text(ctx, &storage->files, path, file);
  }
  uint64_t offset = number(ctx, tensor, "offset", 0);
  uint64_t length = number(ctx, tensor, "length", size_bytes);
  if (offset > file->size || length > file->size - offset)
    pt_fail(ctx,
            "tensor '%s' needs %" PRIu64 " bytes at offset %" PRIu64 " of '%s', which has only %zu",
            tensor->name, length, offset, location, file->size);
  return (pt_bytes){file->data + offset, length};
}
