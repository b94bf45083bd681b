/* How one nest is cut into tiles that live in registers. Any tiling that `tiling_is_legal` accepts gives
 * the same bits, so it is all that the cost model, or a tuning file, has to choose. */
#ifndef KILN_GEN_SCHEDULE_TILING_H
#define KILN_GEN_SCHEDULE_TILING_H

#include "ir/nest.h"
#include "ir/target.h"

/* What becomes of the points of a run that do not fill a vector. */
typedef enum {
    EDGE_OVERLAP, /* the last vector repeats points that are already done */
    EDGE_NARROW,  /* narrower vectors take them */
    EDGE_MASK,    /* lanes stay idle, where that can raise no flag; elsewhere they overlap */
    EDGE_HALVES,  /* as OVERLAP; and each half of a vector works on its own half of a run that fits exactly */
} Edge;

enum { MAX_RUN = 4 };

typedef struct Tiling {
    /* The tile's extent along each axis. Along folded axes it is 1, except that along the last it is the
     * fold's lanes, which the tiling chooses if the order is free. */
    int sizes[MAX_AXES];
    /* The axes along which the lanes of a vector run, fastest first. */
    int run[MAX_RUN], run_axes;
    int vector_bytes;
    Edge edge;
    int unroll;    /* steps of the fold in one pass of its loop */
    int innermost; /* the kept axis whose loop is innermost; the others keep their order */
} Tiling;

/* One point at a time, which always applies. */
Tiling *scalar_tiling(Job *job, const Nest *nest);
bool tiling_is_legal(Job *job, const Target *target, const Nest *nest, const Tiling *tiling);
void tiling_print(Text *out, const Nest *nest, const Tiling *tiling);
/* Reads what that prints, legal or not. Returns false for any other text. */
bool tiling_read(const char *text, int rank, Tiling *tiling);

/* How often a product's tile goes along its terms. Where each cell has several vectors of lanes, they can
 * take turns: they do if they are too many for the registers, and the rows stay in cache from one turn to the
 * next. */
int tiling_sweeps(const Target *target, const Nest *nest, const Tiling *tiling);

/* The kept axes, outermost loop first. */
void tiling_loop_order(const Nest *nest, const Tiling *tiling, int *axes);

#endif
