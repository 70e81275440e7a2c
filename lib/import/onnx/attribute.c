/* A node's attributes, in every form that exporters write them. */
#include "import/onnx/model.h"

#include "interpret/interpret.h"

#include <math.h>
#include <string.h>

/* AttributeProto.AttributeType. Early files leave it out, and some leave out a value of zero. */
enum { KIND_FLOAT = 1, KIND_INT = 2, KIND_STRING = 3, KIND_FLOATS = 6, KIND_INTS = 7 };

static const Onnx__Attribute *named(Onnx__Attribute *const *attributes, size_t count,
                                    const char *name) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(attributes[i]->name, name) == 0)
      return attributes[i];
  return NULL;
}

const Onnx__Attribute *pt_onnx_attribute(const pt_onnx_node *node, const char *name) {
  const Onnx__Attribute *found = named(node->proto->attributes, node->proto->n_attributes, name);
  if (!found || !found->reference[0])
    return found;
  const pt_onnx_scope *scope = node->scope;
  if (!scope->call)
    pt_fail(node->ctx, "attribute '%s' refers to '%s' outside any function", name,
            found->reference);
  const Onnx__Attribute *given = pt_onnx_attribute(scope->call, found->reference);
  return given ? given
               : named(scope->function->defaults, scope->function->n_defaults, found->reference);
}

bool pt_onnx_has(const pt_onnx_node *node, const char *name) {
  return pt_onnx_attribute(node, name) != NULL;
}

void pt_onnx_expect_attribute(const pt_onnx_node *node, const char *name) {
  if (!pt_onnx_has(node, name))
    pt_fail(node->ctx, "attribute '%s' is missing", name);
}

static bool holds_ints(const Onnx__Attribute *attribute) {
  return attribute->n_integers > 0 || attribute->kind == KIND_INTS;
}

static bool holds_int(const Onnx__Attribute *attribute) {
  return attribute->has_kind ? attribute->kind == KIND_INT : attribute->has_integer;
}

static bool holds_float(const Onnx__Attribute *attribute) {
  return attribute->has_kind ? attribute->kind == KIND_FLOAT : attribute->has_real;
}

static pt_array numbers_in(const pt_onnx_node *node, const Onnx__Attribute *attribute) {
  pt_onnx_storage *storage = &node->scope->model->storage;
  if (attribute->has_tensor)
    return pt_onnx_read_tensor(storage,
                               pt_onnx_unpack_tensor(node->ctx, pt_onnx_bytes(attribute->tensor)));
  if (attribute->sparse_tensor)
    return pt_onnx_read_sparse(storage, attribute->sparse_tensor);
  if (holds_ints(attribute))
    return (pt_array){.type = PT_I64,
                      .shape = PT_SHAPE((int64_t)attribute->n_integers),
                      .data = attribute->integers};
  if (attribute->n_reals > 0 || attribute->kind == KIND_FLOATS)
    return (pt_array){
        .type = PT_F32, .shape = PT_SHAPE((int64_t)attribute->n_reals), .data = attribute->reals};
  if (holds_int(attribute))
    return (pt_array){.type = PT_I64, .data = &attribute->integer};
  if (holds_float(attribute))
    return (pt_array){.type = PT_F32, .data = &attribute->real};
  pt_fail(node->ctx, "attribute '%s' must hold numbers", attribute->name);
}

pt_tensor *pt_onnx_tensor(const pt_onnx_node *node, const char *name) {
  const Onnx__Attribute *attribute = pt_onnx_attribute(node, name);
  if (!attribute)
    return NULL;
  /* A loop's body asks again in each iteration. */
  pt_map *constants = &node->scope->model->constants;
  pt_tensor *tensor = pt_map_get(constants, attribute);
  if (!tensor) {
    pt_array array = numbers_in(node, attribute);
    tensor = pt_constant(node->graph, array.type, array.shape, array.data);
    pt_map_put(node->ctx, constants, attribute, tensor);
  }
  return tensor;
}

double pt_onnx_float(const pt_onnx_node *node, const char *name, double absent) {
  pt_tensor *tensor = pt_onnx_tensor(node, name);
  if (tensor && pt_tensor_count(tensor) != 1)
    pt_fail(node->ctx, "attribute '%s' must be one number", name);
  return tensor ? pt_data_real(tensor, 0) : absent;
}

int64_t pt_onnx_int(const pt_onnx_node *node, const char *name, int64_t absent) {
  const Onnx__Attribute *attribute = pt_onnx_attribute(node, name);
  if (!attribute)
    return absent;
  if (holds_int(attribute))
    return attribute->integer;
  double value = pt_onnx_float(node, name, 0);
  if (value != floor(value))
    pt_fail(node->ctx, "attribute '%s' must be a whole number, not %g", name, value);
  return pt_data_integer(pt_onnx_tensor(node, name), 0);
}

int64_t pt_onnx_required_int(const pt_onnx_node *node, const char *name) {
  pt_onnx_expect_attribute(node, name);
  return pt_onnx_int(node, name, 0);
}

pt_onnx_list pt_onnx_ints(const pt_onnx_node *node, const char *name) {
  const Onnx__Attribute *attribute = pt_onnx_attribute(node, name);
  if (!attribute)
    return (pt_onnx_list){0};
  if (holds_ints(attribute) && attribute->n_integers > 0)
    return (pt_onnx_list){(int)attribute->n_integers, attribute->integers};
  if (!holds_ints(attribute) && !holds_int(attribute))
    pt_fail(node->ctx, "attribute '%s' must be a list of integers", name);
  /* An empty list is not an absent one, so it too points somewhere. */
  return (pt_onnx_list){.count = holds_int(attribute) ? 1 : 0, .items = &attribute->integer};
}

const char *pt_onnx_string(const pt_onnx_node *node, const char *name, const char *absent) {
  const Onnx__Attribute *attribute = pt_onnx_attribute(node, name);
  if (attribute && !attribute->text && attribute->kind != KIND_STRING)
    pt_fail(node->ctx, "attribute '%s' must be a string", name);
  return attribute && attribute->text && attribute->text[0] ? attribute->text : absent;
}

int pt_onnx_choice(const pt_onnx_node *node, const char *name, const char *choices) {
  const char *text = pt_onnx_string(node, name, NULL);
  int choice = text ? pt_onnx_find_word(choices, text) : 0;
  if (choice < 0)
    pt_fail(node->ctx, "%s '%s' is not supported; the choices are: %s", name, text, choices);
  return choice;
}

pt_type pt_onnx_type(const pt_onnx_node *node, const char *name, pt_type absent) {
  const Onnx__Attribute *attribute = pt_onnx_attribute(node, name);
  if (!attribute)
    return absent;
  /* Before opset 6, Cast spells the type out. */
  int64_t code = attribute->text ? pt_onnx_choice(node, name,
                                                  "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 "
                                                  "INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64")
                                 : pt_onnx_int(node, name, 0);
  if (code == 0)
    return absent;
  return pt_onnx_element_type(node->ctx, code, pt_format(node->ctx, "attribute '%s'", name));
}
