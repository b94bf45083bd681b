/* Routines are small vector functions that are compiled when kiln is built. What is fixed in one (its
 * operation, type and register tile) is a Routine; what it is told at run time is a Geometry. */
#ifndef KILN_GEN_ROUTINES_CATALOGUE_H
#define KILN_GEN_ROUTINES_CATALOGUE_H

#include "ir/loop.h"

typedef enum {
    ROUTINE_MAP,       /* OUT = op(X, Y, Z), a row of vectors at a time */
    ROUTINE_DOWN,      /* OUT = fold of X (and Y), whose lanes are different cells of OUT */
    ROUTINE_ALONG,     /* OUT = fold of X (and Y), whose lanes are the fold's own */
    ROUTINE_SHALLOW,   /* OUT = Y @ X, where X is so small that its `rows` stay in registers */
    ROUTINE_TRANSPOSE, /* OUT = X, a block of `rows` by `columns` cells of X at a time */
} RoutineKind;

/* A routine's pointers, of which it takes the first few. A fold's Z is shaped like its OUT. */
enum { OUT, X, Y, Z, MAX_POINTERS };

/* How many operations a MAP applies. */
typedef enum {
    STAGES_COPY, /* X itself */
    STAGES_ONE,
    STAGES_TWO, /* then(op(X, Y), Z), with as many of Y and Z as the two take, and no gap */
} Stages;

typedef struct {
    RoutineKind kind;
    Type type, result; /* of the last operand, and of OUT */
    int lanes;
    unsigned splats; /* a bit for each pointer whose one cell stands for a whole vector */

    Stages stages;
    Op op, then;

    Fold fold;
    int rows, columns; /* of the register tile. DOWN and SHALLOW count their columns in vectors. */
    bool shared;       /* a dot's X is the same in every row (DOWN), or its Y is (ALONG) */
    bool stacked; /* one register holds several dense rows of OUT (SHALLOW), or several blocks (TRANSPOSE) */
} Routine;

/* A loop, and the cells by which each pointer moves on each pass. */
typedef struct {
    int64_t count;
    int64_t strides[MAX_POINTERS];
} Level;

enum { MAX_OUTER_LEVELS = 3, FOLDED_LEVELS = 2, MAX_TILE_SIDE = 8, MAX_FOLD_LANES = 128 };

typedef struct {
    Level outer[MAX_OUTER_LEVELS]; /* `outer_levels` loops around all else, outermost first */
    Level folded[FOLDED_LEVELS];   /* the last one is contiguous for ALONG */
    Level row, column;             /* the strides within a tile, unless they are contiguous */
    int64_t width;   /* the cells of a row of vectors. Its last vector ends with it, so may overlap. */
    int64_t resumes; /* DOWN: the totals start from Z */
    int64_t adds;    /* DOWN: Z is added to a dot's totals at the end */
} Geometry;

/* The lanes of the widest vectors that hold both types. */
int full_lanes(const Target *target, Type a, Type b);
/* A routine's positions are as wide as its terms, so that both fill one vector. */
Type fold_result(FoldKind kind, Type terms);
/* Whether a tile's two narrow columns share one register. */
bool has_paired_columns(const Target *target, const Routine *tile);
/* How many blocks a stacked transpose moves at once: the fewest that fill whole vectors. */
int stacked_blocks(const Routine *transpose);
/* Maps of these take their splat as Y. */
bool op_commutes(Op op);
int routine_pointers(const Routine *routine);
int outer_levels(const Routine *routine);

bool in_catalogue(const Target *target, const Routine *routine);
typedef LIST(Routine) Catalogue;
Catalogue catalogue_of(Job *job, const Target *target);
/* A C identifier that no other routine of any target has. */
const char *routine_name(Job *job, const Target *target, const Routine *routine);

/* A routine's loop IR, which is the same when kiln is built and when a call of it is verified. */
typedef struct {
    const Function *function;
    LIST(size_t) sources; /* where each integer parameter's value comes from */
} Callee;

Callee emit_routine(Job *job, const Target *target, const Routine *routine);
const int64_t *callee_integers(Job *job, const Callee *callee, const Routine *routine,
                               const Geometry *geometry);

#endif
