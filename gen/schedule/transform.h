/* The moves that schedules are made of. Each gives a new nest and leaves the old one as it was. */
#ifndef KILN_GEN_SCHEDULE_TRANSFORM_H
#define KILN_GEN_SCHEDULE_TRANSFORM_H

#include "ir/nest.h"

/* The `count` points from `start` along an axis. */
Nest *nest_slice(Job *job, const Nest *nest, int axis, int64_t start, int64_t count);
/* The `count` points from counter * step along an axis. */
Nest *nest_slice_at(Job *job, const Nest *nest, int axis, const Counter *counter, int64_t step,
                    int64_t count);
/* Makes two axes of a kept one, the second of extent `inner`, which divides it. */
Nest *nest_split(Job *job, const Nest *nest, int axis, int64_t inner);
/* With its loops in another order. `order` lists the kept axes from the innermost. */
Nest *nest_reordered(Job *job, const Nest *nest, const int *order);
/* A fold that resumes from `totals`, or stops there without its epilogue, or both. */
Nest *nest_with_totals(Job *job, const Nest *whole, const Access *totals, bool resumes, bool stops);

/* Lists the axes from the access's finest stride to its coarsest. */
void axes_by_stride(const Nest *nest, const Access *access, int *axes);

/* The pitch for rows of so many cells. Long ones start on a cache line, and not all in the same few sets. */
int64_t padded_row(int64_t cells, Type type);

/* A nest that stores one value at each of its points: a load of `from`, or zero if that is NULL. */
Nest *copy_nest(Job *job, int rank, const int64_t *extents, const Access *to, const Access *from);
void access_add_shift(Job *job, Access *access, const Counter *counter, int64_t stride);

Step nest_step(Nest *nest);
/* A loop over `extent` points, `size` at a time. */
Step block_loop(Job *job, int64_t extent, int64_t size, bool independent);
/* Where in such a loop the steps for its full blocks, or for its shorter last one, belong. */
Steps *block_body(Job *job, Step *loop, bool has_remainder, bool last);

/* Adds the steps for one block, which is not normalized. */
typedef void BlockMaker(Job *job, const Nest *block, void *data, Steps *steps);
/* The block as it is. */
BlockMaker add_block;
/* Adds loops over blocks of `sizes` along the kept axes. `order` lists those from the innermost loop, or is
 * NULL for their own order. */
void for_each_block(Job *job, const Nest *nest, const int64_t *sizes, const int *order, BlockMaker *make,
                    void *data, Steps *steps);

void append_steps(Job *job, Steps *to, Steps more);

#endif
