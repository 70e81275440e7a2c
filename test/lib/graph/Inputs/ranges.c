/* Checks inferred ranges against the values that operations give, at the edges of 64 bits. */
#include "graph/graph.h"
#include "graph/operation.h"

static const int64_t edges[] = {INT64_MIN,
                                INT64_MIN + 1,
                                -(INT64_C(1) << 53) - 1,
                                INT32_MIN,
                                -3,
                                -1,
                                0,
                                1,
                                2,
                                63,
                                UINT32_MAX,
                                (INT64_C(1) << 53) + 1,
                                (INT64_C(1) << 62) + 1,
                                INT64_MAX - 1,
                                INT64_MAX};

/* Any value from one to the other, as the tensor's range says. */
static pt_expr *between(pt_graph *graph, pt_type type, int64_t a, int64_t b) {
  pt_tensor *tensor = pt_tensor_create(graph, type, PT_SHAPE(2));
  tensor->range = pt_range_hull(pt_scalar_range(type, (pt_scalar){.i = a}),
                                pt_scalar_range(type, (pt_scalar){.i = b}));
  return pt_element(tensor);
}

static bool holds(const pt_expr *e, pt_scalar value) {
  if (pt_type_is_float(e->type))
    return e->range.low <= value.f && value.f <= e->range.high;
  pt_int128 number = pt_scalar_integer(e->type, value);
  return pt_range_least(e->range) <= number && number <= pt_range_most(e->range);
}

/* Each operand lies between two neighbouring edges, and is tried at both. */
static int count_misses(pt_graph *graph, pt_type type, pt_opcode op) {
  int misses = 0;
  for (int i = 0; i + 1 < PT_COUNT(edges); i++)
    for (int k = 0; k + 1 < PT_COUNT(edges); k++) {
      pt_expr *x = between(graph, type, edges[i], edges[i + 1]);
      pt_expr *y = between(graph, type, edges[k], edges[k + 1]);
      pt_expr *e = op < PT_OP_ADD ? pt_unary(op, x) : pt_binary(op, x, y);
      for (int corner = 0; corner < 4; corner++) {
        pt_scalar a = {.i = edges[i + corner / 2]}, b = {.i = edges[k + corner % 2]};
        pt_scalar result = pt_apply(op, pt_arithmetic_of(type), a, b);
        if (!holds(e, result) ||
            !holds(pt_cast(PT_F32, e), pt_scalar_cast(e->type, result, PT_F32)))
          misses++;
      }
    }
  return misses;
}

static void print_range(const char *label, const pt_expr *e) {
  pt_context *ctx = e->graph->ctx;
  pt_scalar least = {.i = (int64_t)pt_range_least(e->range)};
  pt_scalar most = {.i = (int64_t)pt_range_most(e->range)};
  printf("%s: %s to %s\n", label, pt_scalar_text(ctx, e->type, least, 0),
         pt_scalar_text(ctx, e->type, most, 0));
}

static void run(void *ctx) {
  pt_graph *graph = pt_graph_create(ctx, "ranges");
  int misses = 0;
  for (pt_opcode op = PT_OP_NEG; op <= PT_OP_LE; op++)
    misses += count_misses(graph, PT_I64, op) + count_misses(graph, PT_U64, op);
  printf("%d values outside their range\n", misses);

  pt_expr *top = between(graph, PT_I64, INT64_MAX - 3, INT64_MAX - 1);
  print_range("fits", pt_with(PT_OP_ADD, top, 1));
  print_range("wraps", pt_with(PT_OP_ADD, top, 2));
  print_range("difference", pt_with(PT_OP_SUB, top, INT64_MAX - 5));
  print_range("decided", pt_with(PT_OP_LT, top, INT64_MAX));
  print_range("open", pt_with(PT_OP_LT, top, INT64_MAX - 1));
  print_range("unsigned", pt_not(between(graph, PT_U64, 1, 2)));
  pt_expr *odd = pt_integer(graph, PT_I64, (INT64_C(1) << 53) + 1);
  printf("2^53 + 1 is %s2^53\n", pt_is_number(odd, 0x1p53) ? "" : "not ");

  /* The double nearest to 1/3, times 3, is 1 - 2^-54. */
  pt_range thirds = pt_range_add_scaled(pt_real_range(0, 0), 1.0 / 3, pt_integer_range(3, 3));
  printf("thirds: %a to %a\n", thirds.low, thirds.high);
}

int main(void) {
  pt_context ctx;
  pt_context_init(&ctx, NULL, NULL);
  bool succeeded = pt_attempt(&ctx, run, &ctx);
  pt_context_release(&ctx);
  return succeeded ? 0 : 1;
}
