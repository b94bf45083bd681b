/* Exact sets of integers, whose size follows the loops that made them and not the loops' counts. The
 * first 16 columns of a matrix with rows of 100 are one run: [0, 16), repeated every 100. */
#ifndef KILN_IR_CELLS_H
#define KILN_IR_CELLS_H

#include "ir/job.h"

typedef struct Run Run;

/* Runs in increasing order, one ending before the next starts. It never changes. Zero is the empty set. */
typedef struct {
    const Run *at;
    int count;
} Cells;

/* With no period, all of [start, end). Otherwise those x in it for which (x - origin) mod period is in
 * the pattern; then it is longer than its period. Either way it holds `start` and `end - 1`. */
struct Run {
    int64_t start, end;
    int64_t period, origin;
    Cells pattern;
};

Cells cells_range(Job *job, int64_t start, int64_t end);
Cells cells_shifted(Job *job, Cells cells, int64_t distance);
/* Every cell + stride * i, for first <= i < end. */
Cells cells_swept(Job *job, Cells cells, int64_t stride, int64_t first, int64_t end);

Cells cells_union(Job *job, Cells a, Cells b);
Cells cells_common(Job *job, Cells a, Cells b);
Cells cells_without(Job *job, Cells a, Cells b);

/* A union that grows piece by piece. Its parts at least halve in size from one to the next, so n
 * scattered pieces cost n log n. The zero value is empty. */
typedef LIST(Cells) Pile;

void pile_add(Job *job, Pile *pile, Cells cells);
Cells pile_cells(Job *job, Pile *pile);
Cells cells_without_pile(Job *job, Cells cells, const Pile *pile);

#endif
