#include "pulp/kernels.h"
#include "pulp/pulp.h"
#include "pulp/rule.h"

static pt_kernel *choose_convolution(const pt_machine *machine, const pt_node *node) {
  pt_filters filters;
  if (!pt_filters_of(node, &filters) || node->conv.sum->type != PT_I32)
    return NULL;
  const pt_requantizer *q = pt_find_requantizer(node);
  pt_kernel *kernel = NULL;
  if (filters.is_depthwise && q)
    kernel = pt_pulp_depthwise_3x3(machine, &filters, q);
  if (filters.is_depthwise && !kernel)
    kernel = pt_pulp_depthwise(machine, &filters, q);
  bool starts_inside_bytes = filters.is_depthwise && node->input->packed_bits;
  return kernel || starts_inside_bytes ? kernel : pt_pulp_convolution(machine, &filters, q);
}

pt_kernel *pt_pulp_choose_kernel(const pt_machine *machine, const pt_node *node) {
  pt_kernel *kernel = node->kind == PT_NODE_CONV ? choose_convolution(machine, node) : NULL;
  return kernel ? kernel : pt_pulp_loops(machine, node);
}
