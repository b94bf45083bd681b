/* Moving cells between row-major order and a layout given by strides. */
#ifndef KILN_GEN_FILES_LAYOUT_H
#define KILN_GEN_FILES_LAYOUT_H

#include "ir/signature.h"

/* Strides are in cells, and `size` is the bytes of one. */
void gather_cells(void *row_major, const void *strided, Shape shape, const int64_t *strides, int size);
void scatter_cells(void *strided, const void *row_major, Shape shape, const int64_t *strides, int size);

#endif
