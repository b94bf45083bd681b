/* The C back end. */
#ifndef KILN_BACKENDS_C_C_H
#define KILN_BACKENDS_C_C_H

#include "ir/module.h"

/* Large constants of a source X.c belong in X.c.bin beside it. */
#define C_DATA_SUFFIX ".bin"

/* A whole source file, which needs neither its header nor any compiler flag. `data` gets the side
 * file's bytes, and stays empty if there is no need for one. The source finds that file through
 * __FILE__, so the compiler must be given the source by a path, and not on its standard input.
 * With no `data`, every constant is written as text. */
void write_c(Text *source, Text *data, const Module *module);

/* The same functions for libtcc, from a module with one variant, whose code is scalar and may call
 * routines. It includes no header, and leaves these to tcc_add_symbol: each routine, by its name;
 * module->constants.at[N], as kiln_constant_N; kiln_stream, kiln_fence; malloc, free, memset, memmove, fma,
 * fmaf, sqrt, sqrtf. */
void write_c_for_tcc(Text *source, const Module *module);

typedef LIST(const Function *) Routines;

/* A source file that defines `void (*const TABLE[])(void)`, the routines' addresses in order. Each
 * takes its parameters (pointers) and then its integers (int64_t), and returns nothing. Routines for
 * different targets may share a name. */
void write_c_routines(Text *source, Routines routines, const char *table);

#endif
