/* Which point of a tile sits in which lane of which vector. Points are numbered with the run's axes
 * fastest, and each row of `run` points is cut into vectors. */
#ifndef KILN_GEN_LOWER_ARRANGE_H
#define KILN_GEN_LOWER_ARRANGE_H

#include "gen/lower/gather.h"
#include "gen/schedule/tiling.h"

typedef struct {
    int rank, axes[MAX_AXES], sizes[MAX_AXES]; /* fastest first */
    int points, run;
    LIST(LaneCells) vectors; /* of point numbers */
    int per_row;
} Arrangement;

/* `sizes` is by the nest's axes. The first `run_axes` of `order`, which lists them all, make the run. */
Arrangement arrange(Job *job, int rank, const int *sizes, const int *order, int run_axes, int lanes,
                    Edge edge);
/* Only one vector of each row. */
Arrangement one_column(Job *job, const Arrangement *arrangement, int column);
/* Only the first lane of each vector. */
Arrangement first_lanes(Job *job, const Arrangement *arrangement);

/* For each lane of each vector, offset + sum of point[axis] * strides[axis]. */
LaneCells *arranged_cells(Job *job, const Arrangement *arrangement, const int64_t *strides, int64_t offset);

#endif
