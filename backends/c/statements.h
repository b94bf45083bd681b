/* What the printer's parts share, above the level of expressions. `depth` is the indentation. */
#ifndef KILN_BACKENDS_C_STATEMENTS_H
#define KILN_BACKENDS_C_STATEMENTS_H

#include "backends/c/printer.h"

enum { HEAVY_LOOP = 2000 }; /* instructions run: enough to hide a call */

typedef LIST(Variable *) Variables;

/* function.c */

Variable *value_variable(Printer *p, const Instr *instr);
/* What stands before a function's type, and between its parentheses. */
const char *function_attributes(const Printer *p);
const char *parameter_list(const Printer *p, Variables variables);

/* statements.c */

void put_line(Text *out, int depth, const char *format, ...) PRINTF_LIKE(3);
/* Declares the instruction's variable, with `text` as its value. */
void put_definition(Printer *p, Text *out, int depth, const Instr *instr, const char *text);
bool is_scalar_code(const Printer *p);
const char *for_keyword(const Printer *p);
const char *pass_count(Printer *p, const Instr *loop);
void print_fence(Printer *p, Text *out, int depth, bool streams);
void print_loop(Printer *p, Text *out, const Instr *loop, int depth);
const char *print_block(Printer *p, const Block *block, int depth);

/* outline.c: each adds functions to the unit, and puts their call in `out`. */

void print_outlined(Printer *p, Text *out, const Instr *loop, int depth);
void print_parallel(Printer *p, Text *out, Instr *loop, int depth);

#endif
