/* Functions of one float that are made of the elementary operations. None overflows on the way to
 * a finite result. */
#ifndef PT_OPS_ACTIVATION_H
#define PT_OPS_ACTIVATION_H

#include "graph/expr.h"

pt_expr *pt_sigmoid(pt_expr *x);
pt_expr *pt_softplus(pt_expr *x);
pt_expr *pt_softsign(pt_expr *x);
pt_expr *pt_leaky_relu(pt_expr *x, double slope);
pt_expr *pt_thresholded_relu(pt_expr *x, double threshold);
pt_expr *pt_elu(pt_expr *x, double alpha);
pt_expr *pt_gelu(pt_expr *x, bool by_tanh);
pt_expr *pt_hard_sigmoid(pt_expr *x, double slope, double offset);
/* x where it is not negative, else `below`. Also on integers. */
pt_expr *pt_rectify(pt_expr *x, pt_expr *below);

static inline pt_expr *pt_ceil(pt_expr *x) { return pt_neg(pt_unary(PT_OP_FLOOR, pt_neg(x))); }
static inline pt_expr *pt_one_minus(pt_expr *x) { return pt_sub(pt_like(x, 1), x); }
static inline pt_expr *pt_scale(pt_expr *x, double factor) { return pt_mul(x, pt_like(x, factor)); }
static inline pt_expr *pt_offset(pt_expr *x, double term) { return pt_add(x, pt_like(x, term)); }
static inline pt_expr *pt_reciprocal(pt_expr *x) { return pt_div(pt_like(x, 1), x); }

#endif
