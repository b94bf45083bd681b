/* Loops over the cells of strided arrays: the interpreter's, and the one copy that all of kiln uses. Each
 * fills or changes an array that the caller provides. */
#ifndef KILN_IR_EVALUATE_H
#define KILN_IR_EVALUATE_H

#include "ir/formula.h"
#include "ir/graph.h"

/* Cell i is at cells[offset + sum of i[axis] * strides[axis]]. */
typedef struct {
    void *cells;
    int64_t offset;
    int64_t strides[MAX_AXES];
} Array;

/* Row-major, if `strides` is NULL. */
Array array_of(const void *cells, Shape shape, const int64_t *strides);

/* A window on a row-major array, with the values of its indices. */
typedef struct {
    Array array;
    const Window *window;
    const Array *const *indices;
} Selection;

void evaluate_copy(Type type, Shape shape, const Array *from, const Array *to);
void evaluate_gather(Type type, Shape shape, const Selection *from, const Array *to);
void evaluate_scatter(Type type, Shape shape, const Array *from, const Selection *to, bool added);
void evaluate_formula(Formula formula, Shape shape, const Array *const *operands, const Array *to);
/* Returns false for an index that is out of range. */
bool evaluate_check(const Node *check, Shape shape, const Array *from, const Array *to);
/* `totals` has room for fold.lanes * ROW_CELLS cells. `to` is row-major. */
void evaluate_fold(const Node *fold, const Array *a, const Array *b, Bits *totals, const Array *to);

enum { ROW_CELLS = 32 };

#endif
