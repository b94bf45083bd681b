#include "gen/files/layout.h"

#include <string.h>

static void copy_cells(char *to, const char *from, Shape shape, const int64_t *strides, int size, bool gather)
{
    int64_t index[MAX_RANK] = {0}, position = 0, run = 1, cells = shape_cells(shape);
    if (cells == 0) return;
    int rank = shape.rank; /* of the axes outside a contiguous run */
    while (rank > 0 && strides[rank - 1] == run) run *= shape.extents[--rank];
    for (int64_t cell = 0; cell < cells; cell += run) {
        memcpy(to + (gather ? cell : position) * size, from + (gather ? position : cell) * size,
               (size_t)(run * size));
        for (int axis = rank - 1; axis >= 0; axis--) {
            position += strides[axis];
            if (++index[axis] < shape.extents[axis]) break;
            position -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

void gather_cells(void *row_major, const void *strided, Shape shape, const int64_t *strides, int size)
{
    copy_cells(row_major, strided, shape, strides, size, true);
}

void scatter_cells(void *strided, const void *row_major, Shape shape, const int64_t *strides, int size)
{
    copy_cells(strided, row_major, shape, strides, size, false);
}
