/* Rules that look a value up in a table, for the passes that have computed one. */
#ifndef PT_PASSES_TABLES_LOOKUP_H
#define PT_PASSES_TABLES_LOOKUP_H

#include "graph/expr.h"

/* values[index - range.low], for an index in the range: by the least arithmetic or the smallest
 * table that does it. The values must last as long as the context. */
pt_expr *pt_table_lookup(pt_expr *index, pt_range range, const int64_t *values);

/* Straight lines between 2^bits + 1 values, which are evenly spread over the positions from 0 to
 * 2^position_bits. Rounded down. It keeps `values`. */
pt_expr *pt_interpolated_lookup(pt_expr *position, int position_bits, const int64_t *values,
                                int bits);

#endif
