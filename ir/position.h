/* Affine positions of cells, and how to follow one into another layout. */
#ifndef KILN_IR_POSITION_H
#define KILN_IR_POSITION_H

#include "ir/signature.h"

/* offset + sum of i[term] * strides[term], where each i[term] is below counts[term]. A term is an axis
 * or a run-time index. */
typedef struct {
    int64_t offset;
    int terms;
    const int64_t *counts;
    int64_t *strides;
} Position;

/* Rewrites a row-major position in `array` as the sum of the cell's indices times `layout`. Returns
 * false, and changes nothing, if that is not affine. A layout of one 1 among zeros gives that axis's
 * index. */
bool position_in_layout(Position *position, Shape array, const int64_t *layout);

/* Whether it is easy to see that no two of its points name one cell: its strides nest. */
bool position_is_injective(Position position);

/* Each fills `strides` and returns it. */
int64_t *row_major_strides(Shape shape, int64_t *strides);
int64_t *column_major_strides(Shape shape, int64_t *strides);
/* Where a cell, counted in row-major order, lies under `strides`. */
int64_t strided_position(Shape shape, const int64_t *strides, int64_t cell);
bool same_shape(Shape a, Shape b);

#endif
