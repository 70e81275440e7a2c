/* What convolutions, matrix products and pools share. */
#ifndef PT_OPS_WINDOW_GEOMETRY_H
#define PT_OPS_WINDOW_GEOMETRY_H

#include "ops/window.h"

/* The result's shape. Fails unless the window suits x and its positions fit 32 bits. */
pt_shape pt_windowed_shape(const pt_tensor *x, const pt_window *window, int64_t channels);
pt_expr *pt_tap_position(pt_window_axis axis, pt_expr *output, pt_expr *tap);
bool pt_window_reads_padding(const pt_tensor *x, const pt_window *window);

/* a * b, in a type that holds the sum of `terms` such products. */
pt_expr *pt_product_term(pt_expr *a, pt_expr *b, int64_t terms);

#endif
