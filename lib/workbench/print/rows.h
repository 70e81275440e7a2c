/* A model's layers as its user knows them: one row for each operator of the model.
 *
 * The plan has a layer for each kernel, and a softmax takes three kernels, an LSTM hundreds. Those
 * with the same origin add up into one row. An operator that was fused into another has no row.
 *
 *   the plan's layers   0 conv   1 max   2 sum   3 scale
 *   rows                0 Conv   1 Softmax..............
 *
 * Rows come in the order in which they are complete, and tables, messages and --json number them
 * so. The firmware's observer and self-test count kernels instead; NAME_LAYER_NAMES gives each
 * kernel the name of its row, and --json lists a row's kernels with those numbers. */
#ifndef PT_WORKBENCH_PRINT_ROWS_H
#define PT_WORKBENCH_PRINT_ROWS_H

#include "board/job.h"
#include "plan/plan.h"
#include "workbench/print/json.h"
#include "workbench/print/table.h"

typedef struct {
  const char *name, *op;
  const pt_tensor *output;
  int64_t macs;
  PT_LIST(int) kernels; /* positions among the plan's layers, or the nodes that run; rising */

  /* Only the rows of a plan have the rest. */
  const pt_layer *main; /* the one with the most MACs, and then the longest estimate */
  int64_t dma_bytes, external_bytes;
} pt_layer_row;

typedef PT_LIST(pt_layer_row) pt_layer_rows;

pt_layer_rows pt_graph_rows(const pt_graph *graph);
pt_layer_rows pt_plan_rows(const pt_plan *plan);
/* A row for this node alone. */
pt_layer_row pt_node_row(const pt_node *node);

/* The position of the row that has this layer of the plan. */
int pt_row_of_kernel(pt_layer_rows rows, int kernel);
/* `times` has one for each layer of the plan. */
pt_layer_time pt_row_time(const pt_layer_row *row, const pt_layer_time *times);

/* In the model's layout: "int8[1,3,8]". */
const char *pt_row_output_text(const pt_layer_row *row);
const char *pt_row_kernel_text(const pt_layer_row *row); /* "conv 4x2 (+2)" */
const char *pt_row_tile_text(const pt_layer_row *row);   /* "4 of 8x32x16" */
/* "12 layers", or "12 layers in 14 kernels" */
const char *pt_row_count_text(pt_context *ctx, pt_layer_rows rows);

/* Its number, name and operator. */
void pt_add_row_cells(pt_table *table, int index, const pt_layer_row *row);
/* These add an object to the array. The second gives it an array "kernels" too. */
cJSON *pt_json_row(cJSON *layers, const pt_layer_row *row);
cJSON *pt_json_planned_row(cJSON *layers, const pt_plan *plan, const pt_layer_row *row);

#endif
