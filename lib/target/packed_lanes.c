#include "target/packed_lanes.h"

#include "target/cost.h"

/* A pool's maximum of fields that are as wide as the output's, and lie as those do. */
static bool takes_whole_bytes(const pt_tensor *output, const pt_expr *rule) {
  while (rule->op == PT_OP_REDUCE_MAX)
    rule = rule->operands[1];
  return rule->op == PT_OP_LOAD && pt_lies_as_output(output, rule->tensor, pt_load_index(rule));
}

bool pt_lies_as_output(const pt_tensor *output, const pt_tensor *tensor, pt_index index) {
  if (!output->packed_bits || tensor->packed_bits != output->packed_bits)
    return false;
  int last = output->shape.rank - 1;
  bool lies = index.at[index.rank - 1]->op == PT_OP_VARIABLE;
  for (int dim = 0; dim < index.rank; dim++)
    lies &= (index.at[dim]->variables >> last & 1) == (dim == index.rank - 1);
  return lies;
}

int pt_packing_lanes(const pt_machine *machine, const pt_node *node, pt_expr *rule, int64_t unit) {
  int lanes = node->output->packed_bits == 1 ? 8 : 4, last = node->output->shape.rank - 1;
  if (unit % lanes != 0 || node->output->shape.dims[last] % lanes != 0 ||
      node->rule_keeps_subnormals || machine->target.vector_bytes == 0 ||
      machine->optimization == PT_OPTIMIZE_NOTHING)
    return 1;
  bool pays = takes_whole_bytes(node->output, rule) ||
              (!rule->reduces && pt_rule_lanes(machine, rule, last) > 1);
  return pays ? lanes : 1;
}
