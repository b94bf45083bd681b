/* How C spells types, constants and single operations on each target. */
#ifndef KILN_BACKENDS_C_SPELL_H
#define KILN_BACKENDS_C_SPELL_H

#include "ir/loop.h"
#include "ir/map.h"

/* What C must be told about a target. */
typedef struct {
    const char *suffix;   /* of its functions' names */
    const char *features; /* beyond the architecture's base, with commas; or NULL */
    const char *compiler; /* the macro that a compiler for its architecture defines; or NULL */
    const char *header;   /* of its intrinsics, if they are used */
    const char *epilogue; /* what a routine does last, if anything */
    bool mask_registers;  /* comparisons give a bit for each lane */
} Dialect;

const Dialect *dialect_of(const Target *target);

/* A source file in the making. It has a section for each target, with the macros that the section's
 * functions use and no others. */
typedef struct {
    Job *job;
    bool for_tcc;
    Text preamble; /* parts of the runtime, and types */
    Map in_preamble;
    Map constants; /* from a BUFFER_CONSTANT to the C for its first cell's address */

    const Target *target;
    Text macros, undefines, functions;
    Map in_macros;
} Unit;

typedef enum {
    RUNTIME_VECTORS,
    RUNTIME_SCRATCH,
    RUNTIME_THREADS,
    RUNTIME_TASKS,
    RUNTIME_STREAM,
    RUNTIME_DATA,
    RUNTIME_OVERLAP,
    RUNTIME_SPANS,
    RUNTIME_FMA,
} RuntimePart;

void require_runtime(Unit *unit, RuntimePart part);
/* Adds the text to the preamble, unless it is there. */
void require_text(Unit *unit, const char *text);

/* A value's type in C. A vector of fewer than 16 bytes is held in one of 16, whose other lanes are
 * hidden. A vector of bools is an integer with a bit for each lane. */
typedef struct {
    Type type;
    int lanes;
} Form;

typedef struct {
    const char *text; /* binds as tightly as a cast */
    Form form;
} Expr;

enum { LEAST_VECTOR_BYTES = 16, MOST_HELD_LANES = 64 };

int held_lanes(Form form);
int held_bytes(Form form);
const char *form_name(Unit *unit, Form form);
/* The same with unsigned cells, in which arithmetic wraps. */
const char *unsigned_name(Unit *unit, Form form);
/* A scalar type that may alias any other. */
const char *aliasing_name(Unit *unit, Type type);

Expr expr(Unit *unit, Form form, const char *format, ...) PRINTF_LIKE(3);
/* The same bits as another type of cell. */
Expr reinterpret(Unit *unit, Expr x, Type type);

/* A helper is a macro for one operation on one form, like fma_f32x8(a, b, c). */
bool has_helper(const Unit *unit, const char *operation, Form form);
const char *helper_name(Unit *unit, const char *operation, Form form);
/* The result has the helper's form. */
Expr call_helper(Unit *unit, const char *operation, Form form, const char *arguments, ...) PRINTF_LIKE(4);

/* NULL for an infinity or a NaN, which C cannot spell. */
const char *cell_literal(Job *job, Type type, Bits bits);
Expr literal(Unit *unit, Form form, const Bits *bits);
Expr splat_literal(Unit *unit, Form form, Bits bits);

/* Picks lanes as INSTR_SHUFFLE does; b.text may be NULL. With `whole`, hidden lanes repeat the others. */
Expr spell_shuffle(Unit *unit, Expr a, Expr b, int lanes, const int *picks, bool whole);

#endif
