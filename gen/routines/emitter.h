/* For the files that write routines' loop IR. A routine asks for each count and stride by its place in
 * `Values`, and that makes it a parameter, so one piece of code says both what it does and how it is called.
 */
#ifndef KILN_GEN_ROUTINES_EMITTER_H
#define KILN_GEN_ROUTINES_EMITTER_H

#include "gen/routines/catalogue.h"
#include "ir/builder.h"

/* A geometry, and what follows from it. */
typedef struct {
    Geometry given;
    int64_t last_vector, earlier_vectors; /* where a row's last vector starts, and how many come before */
    int64_t steps, has_rest;              /* ALONG: a row's whole steps, and whether a remainder follows */
    int64_t rest, repeated;               /* where that step starts, and how many of its terms are old */
} Values;

#define VALUE(field) offsetof(Values, field)

typedef struct {
    Builder *b;
    const Routine *routine;
    int pointers;
    Instr *innermost;         /* of the outer levels */
    Address at[MAX_POINTERS]; /* where each pointer stands within the loops opened so far */
    Callee callee;
} Emitter;

Instr *integer_parameter(Emitter *e, size_t value);
Instr *stride_parameter(Emitter *e, size_t level, int p);
/* `count` may be a whole level, since that is its first field. */
Instr *open_counted_loop(Emitter *e, size_t count);
/* Moves the pointers from `first` to `last` with a level's loop. */
void follow_level(Emitter *e, Instr *loop, size_t level, int first, int last);

static inline Address plus_cells(Address address, int64_t cells)
{
    address.offset += cells;
    return address;
}

/* emit_fold.c */
void emit_down(Emitter *e);
void emit_shallow(Emitter *e);
void emit_along(Emitter *e);

#endif
