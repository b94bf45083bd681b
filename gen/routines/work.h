/* Work is a list of levels. A routine's tile takes one or two of them, its own loops take the next few,
 * and only what is left becomes loops for libtcc, whose code is slow. */
#ifndef KILN_GEN_ROUTINES_WORK_H
#define KILN_GEN_ROUTINES_WORK_H

#include "gen/routines/catalogue.h"
#include "ir/builder.h"

/* Builds calls, and adds up what they will cost. */
typedef struct {
    Builder *b;
    const Target *target;
    Map *callees;  /* by name; NULL if only the cost is wanted */
    double passes; /* of the open loops */
    double cycles;
} Caller;

typedef struct {
    int rank, kept; /* as in a nest */
    int64_t extents[MAX_AXES];
} Box;

typedef struct {
    Address address;
    int64_t strides[MAX_AXES];
} Grid;

/* What each of a routine's pointers points at, or NULL. The kept axes along which OUT does not move are
 * not part of the work. */
typedef const Grid *Grids[MAX_POINTERS];

/* Room for the cells along the axes in the mask `axes`, row-major but for `innermost`, if that is one. */
Grid temporary_grid(Job *job, const Box *box, Type type, uint64_t axes, int innermost);

typedef struct {
    Address pointers[MAX_POINTERS];
    Level levels[MAX_AXES + 2]; /* outermost first */
    int count;
} Work;

#define ONCE ((Level){1})

Level level_of(const Box *box, const Grids operands, int axis);
/* The kept axes, in OUT's order. */
Work work_of(const Box *box, const Grids operands);
int64_t passes_of(const Work *work);
/* The longest level along which pointer `p` has that stride, or -1. */
int longest_level(const Work *work, int p, int64_t stride);
/* Removes a level and gives it. For -1 it gives ONCE. */
Level take_level(Work *work, int at);
/* Adds an inner level, as part of the last one if it carries on where that stops. */
void add_level(Work *work, Level level);
/* Adds a level of `count` tiles that each take `size` passes of `level`, from pass `first` on. */
void add_tiles(Work *work, Level level, int64_t first, int64_t count, int64_t size);

/* Open a loop that moves the pointers, and end one of `count` passes. */
void open_level(Caller *c, Work *work, Level level);
void close_level(Caller *c, int64_t count);
/* Runs the routine for each point of the work. */
void call_routine(Caller *c, const Routine *routine, Work work, Geometry geometry);

#endif
