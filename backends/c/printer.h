/* Prints one function of the loop IR. Blocks are spelled from their last instruction to their first, so
 * by the time a value is reached all its uses are known: one that they did not need, or that they read
 * from memory themselves, is left out. */
#ifndef KILN_BACKENDS_C_PRINTER_H
#define KILN_BACKENDS_C_PRINTER_H

#include "backends/c/spell.h"

typedef struct {
    const char *type; /* "const float *" or "f32x8 " */
    const char *name;
    int last_use; /* on the printer's clock; 0 if there is none */
} Variable;

typedef struct {
    Variable variable;
    Form form;
    const Block *block;
    int uses;
    bool stored;
    bool narrowed; /* a splat whose first lanes are also used alone */
    int epoch;     /* memory is the same for two instructions of one epoch */
    bool whole; /* arithmetic will see its hidden lanes, which must then repeat the others to raise no flag */
    int64_t work; /* of a loop: roughly the instructions that it runs */
} Value;

/* A function's parameters, and what it returns. */
typedef enum {
    LINKAGE_KERNEL,  /* the context if it forks, the scratch if it has any, and the header's; a status */
    LINKAGE_PACKER,  /* the header's; nothing. It is exported. */
    LINKAGE_ROUTINE, /* pointers that may overlap, then integers; nothing */
} Linkage;

typedef struct {
    Unit *unit;
    const Function *function;
    Linkage linkage;
    const char *name;
    Value *values; /* by id */
    Map buffers;   /* to their Variables */
    Variable context, scratch, task;
    bool in_task, streams;
    int clock, epoch;
} Printer;

const char *use(Printer *p, Variable *variable);
Variable *buffer_variable(Printer *p, const Buffer *buffer);

/* Sets the form of the instruction's value, from those of its operands. */
void choose_form(Printer *p, const Instr *instr);
/* The value as an operand of arithmetic; bools come in the given form. */
Expr operand(Printer *p, const Instr *value, Form form);
const char *scalar_operand(Printer *p, const Instr *value);
const char *address_text(Printer *p, const Address *address);
/* For a cell that may lie where C allows no pointer: its array, and its position as two terms, of which the
 * second is a constant that fits an instruction. */
const char *array_and_position(Printer *p, const Address *address);

/* The right side of the definition of an APPLY, a SHUFFLE or a LOAD. */
Expr spell_value(Printer *p, const Instr *instr);
const char *store_statement(Printer *p, const Instr *store);

/* Adds the function, and those that it is split into, to the unit's section. `names` are those of its
 * parameters, or NULL. Returns whether it takes the context. */
bool print_function(Unit *unit, const Function *function, Linkage linkage, const char *name,
                    const char **names);

#endif
