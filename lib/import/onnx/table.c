/* The families of operators, and which row a node takes. */
#include "import/onnx/model.h"

#include <string.h>

extern const pt_onnx_family pt_onnx_arithmetic, pt_onnx_casts, pt_onnx_functions,
    pt_onnx_convolutions, pt_onnx_pools, pt_onnx_products, pt_onnx_normalizations,
    pt_onnx_softmaxes, pt_onnx_reductions, pt_onnx_shapes, pt_onnx_generators, pt_onnx_movements,
    pt_onnx_indexing, pt_onnx_packing, pt_onnx_einsum, pt_onnx_determinant, pt_onnx_attention,
    pt_onnx_attention_previews, pt_onnx_streaming, pt_onnx_sampling, pt_onnx_signals,
    pt_onnx_filters, pt_onnx_losses, pt_onnx_optimizers, pt_onnx_gradient, pt_onnx_ngrams,
    pt_onnx_gguf, pt_onnx_classical, pt_onnx_linear_models, pt_onnx_trees, pt_onnx_support_vectors,
    pt_onnx_runtime_functions, pt_onnx_selections, pt_onnx_resizing, pt_onnx_recurrences,
    pt_onnx_control, pt_onnx_sequences, pt_onnx_qlinear_products, pt_onnx_runtime_qlinear,
    pt_onnx_runtime_qlinear_products, pt_onnx_runtime_recurrences, pt_onnx_qonnx, pt_onnx_quantlab,
    pt_onnx_quantization, pt_onnx_group_query, pt_onnx_multi_head, pt_onnx_simplified_normalization,
    pt_onnx_fused_normalizations, pt_onnx_runtime_products, pt_onnx_runtime_convolutions,
    pt_onnx_block_quantized;

const pt_onnx_family *const pt_onnx_families[] = {
    &pt_onnx_arithmetic,
    &pt_onnx_casts,
    &pt_onnx_functions,
    &pt_onnx_convolutions,
    &pt_onnx_pools,
    &pt_onnx_products,
    &pt_onnx_normalizations,
    &pt_onnx_softmaxes,
    &pt_onnx_reductions,
    &pt_onnx_shapes,
    &pt_onnx_generators,
    &pt_onnx_movements,
    &pt_onnx_indexing,
    &pt_onnx_packing,
    &pt_onnx_einsum,
    &pt_onnx_determinant,
    &pt_onnx_attention,
    &pt_onnx_attention_previews,
    &pt_onnx_streaming,
    &pt_onnx_sampling,
    &pt_onnx_signals,
    &pt_onnx_filters,
    &pt_onnx_losses,
    &pt_onnx_optimizers,
    &pt_onnx_gradient,
    &pt_onnx_ngrams,
    &pt_onnx_gguf,
    &pt_onnx_classical,
    &pt_onnx_linear_models,
    &pt_onnx_trees,
    &pt_onnx_support_vectors,
    &pt_onnx_runtime_functions,
    &pt_onnx_selections,
    &pt_onnx_resizing,
    &pt_onnx_recurrences,
    &pt_onnx_control,
    &pt_onnx_sequences,
    &pt_onnx_qlinear_products,
    &pt_onnx_runtime_qlinear,
    &pt_onnx_runtime_qlinear_products,
    &pt_onnx_runtime_recurrences,
    &pt_onnx_qonnx,
    &pt_onnx_quantlab,
    &pt_onnx_quantization,
    &pt_onnx_group_query,
    &pt_onnx_multi_head,
    &pt_onnx_simplified_normalization,
    &pt_onnx_fused_normalizations,
    &pt_onnx_runtime_products,
    &pt_onnx_runtime_convolutions,
    &pt_onnx_block_quantized,
    NULL,
};

/* These change no result: a memory hint of opset 1, and the widths that QuantLab notes. */
static const char harmless_attributes[] =
    "consumed_inputs weight_bits bias_bits mult_bits add_bits out_bits";

int pt_onnx_find_word(const char *list, const char *word) {
  size_t length = strlen(word);
  for (int position = 0; list && *list; position++) {
    size_t span = strcspn(list, " ");
    if (span == length && memcmp(list, word, length) == 0)
      return position;
    list += span;
    list += strspn(list, " ");
  }
  return -1;
}

const char *pt_onnx_domain(const char *declared) { return declared[0] ? declared : "ai.onnx"; }

static bool knows(const pt_onnx_operator *row, const char *attribute) {
  return pt_onnx_find_word(row->attributes, attribute) >= 0 ||
         pt_onnx_find_word(harmless_attributes, attribute) >= 0;
}

static size_t count_unknown(const pt_onnx_operator *row, const Onnx__Node *node) {
  size_t count = 0;
  for (size_t i = 0; i < node->n_attributes; i++)
    if (!knows(row, node->attributes[i]->name))
      count++;
  return count;
}

/* The first of the rows that know the most of the node's attributes. */
static const pt_onnx_operator *closest_row(const Onnx__Node *node) {
  const pt_onnx_operator *best = NULL;
  for (const pt_onnx_family *const *family = pt_onnx_families; *family; family++) {
    if (pt_onnx_find_word((*family)->domains, pt_onnx_domain(node->domain)) < 0)
      continue;
    for (int i = 0; i < (*family)->count; i++) {
      const pt_onnx_operator *row = &(*family)->operators[i];
      if (row->name[0] == node->op[0] && strcmp(row->name, node->op) == 0 &&
          (!best || count_unknown(row, node) < count_unknown(best, node)))
        best = row;
    }
  }
  return best;
}

const pt_onnx_operator *pt_onnx_find_operator(const Onnx__Node *node) {
  const pt_onnx_operator *row = closest_row(node);
  return row && count_unknown(row, node) == 0 ? row : NULL;
}

void pt_onnx_report_unsupported(pt_context *ctx, const Onnx__Node *node) {
  const pt_onnx_operator *row = closest_row(node);
  if (!row)
    pt_error(ctx, "unsupported operator in domain '%s'; --outputs can end the model before it",
             pt_onnx_domain(node->domain));
  for (size_t i = 0; row && i < node->n_attributes; i++)
    if (!knows(row, node->attributes[i]->name))
      pt_error(ctx, "unknown attribute '%s', which might change the result",
               node->attributes[i]->name);
}
