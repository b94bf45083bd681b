/* A nest's expressions on the vectors of one tile. */
#ifndef KILN_GEN_LOWER_EVALUATE_H
#define KILN_GEN_LOWER_EVALUATE_H

#include "gen/lower/arrange.h"
#include "gen/lower/lower.h"

/* Some of a nest's expressions: the fold's terms, what it resumes from, or the rest. */
typedef struct Part {
    LIST(int) exprs;      /* in order */
    int *number;          /* each expression's place among them */
    int cell_bytes;       /* of the widest type */
    struct Part *indices; /* the checks and all they need, which are scalars; or NULL */
} Part;

/* The expressions marked in `needed` and all they need, as far as the fold. */
Part *part_of(Job *job, const Nest *nest, const bool *needed);

/* Where a tile starts along one axis. */
typedef struct {
    Instr *loop; /* or NULL */
    int64_t step, start;
    Term share; /* of a loop that threads share, around that one; or none */
} Origin;

typedef struct {
    Lowering *lowering;
    const Nest *nest;
    const Tiling *tiling;
    Origin origins[MAX_AXES];
    int sizes[MAX_AXES]; /* the tiling's, or less at an edge */
    int order[MAX_AXES]; /* the axes: the run's first, then the others from the innermost */
    const Part *terms, *resumed, *epilogue;
} Tile;

/* A step of the fold: how far it is from the tile's origin along each axis. */
typedef struct {
    int64_t along[MAX_AXES];
} FoldStep;

typedef struct Evaluation Evaluation;

/* Plans all the loads of `part`, for several steps at once, since neighbouring steps often want cells that
 * are neighbours. A slot is step * vectors + vector. `steps` may be NULL for one step at the origin.
 * `totals` has the fold's result for each slot, if the part needs that. */
Evaluation *evaluation_start(const Tile *tile, const Part *part, const Arrangement *arrangement,
                             const FoldStep *steps, int step_count, Instr *const *totals);
/* Computes the operations for some slots in lockstep, so that they hide each other's latency, and does those
 * of their stores that need not wait for other slots. */
void evaluate(Evaluation *evaluation, const int *slots, int count);
Instr *evaluated(Evaluation *evaluation, int number, int slot);
/* Does the stores that waited. */
void evaluation_finish(Evaluation *evaluation);
/* Evaluates every slot, and finishes. */
void evaluate_and_store(Evaluation *evaluation);

/* How many slots to take in lockstep. */
enum { LOCKSTEP = 4 };

#endif
