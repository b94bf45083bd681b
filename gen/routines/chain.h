/* How a nest goes through routines: one operation after another, on a tile that fits the first cache. */
#ifndef KILN_GEN_ROUTINES_CHAIN_H
#define KILN_GEN_ROUTINES_CHAIN_H

#include "gen/routines/calls.h"
#include "ir/nest.h"

/* What becomes of one expression. */
typedef struct {
    uint64_t axes; /* with which it varies */
    int depth;     /* how many of the loops over tiles are around it */
    int uses, last_user;
    bool staged;     /* a load that is copied to a temporary, to make it contiguous or to keep it safe */
    bool absorbed;   /* its one user computes it: as half of a pair, before an addition, or in place */
    bool recyclable; /* its last user may overwrite it */
} Link;

typedef struct {
    const Nest *nest;
    const Target *target;
    Link *links;
    int vector_axis; /* or -1. If it is folded, the fold runs along it; if not, down the folded axes. */
    int64_t sizes[MAX_AXES]; /* of a tile */
    int64_t least[MAX_AXES]; /* a remainder shorter than this joins the last tile */
    int cuts[MAX_AXES];      /* the axes that have more than one tile, outermost first */
    int cut_count;
    int shared_cut; /* the one whose tiles threads share, or -1 */
} Chain;

typedef LIST(Chain) Chains;

/* One for each vector axis that is worth a try. There are none if some operation has no routine. */
Chains plan_chains(Job *job, const Target *target, const Nest *nest, bool parallel);

/* The map of an EXPR_APPLY. */
Routine map_of(const Nest *nest, const Expr *expr);
/* The plainest routine for the nest's fold. */
Routine fold_of_chain(const Chain *chain, const Expr *fold);
/* The map of `second` with the operand that it absorbs, and the expressions that are its X, Y and Z. */
Routine pair_of(const Chain *chain, int first, int second, int operands[MAX_POINTERS]);

#endif
