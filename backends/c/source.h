/* The parts of a source file. */
#ifndef KILN_BACKENDS_C_SOURCE_H
#define KILN_BACKENDS_C_SOURCE_H

#include "backends/c/spell.h"
#include "ir/module.h"

/* Fills unit->constants. `data` is as for write_c. */
void print_constants(Unit *unit, Text *out, Text *data, const Module *module);

/* What the entries of one kernel need to know. */
typedef struct {
    const Kernel *kernel;
    const char **names;
    const char *parameters, *arguments;
    const char *variants[TARGET_COUNT];
    bool takes_context[TARGET_COUNT];
} Entry;

Entry start_entry(Job *job, const Kernel *kernel);
/* These two add to the unit's section. `number` is the position of its target in the module. */
void print_variant(Unit *unit, Entry *entry, int number);
void print_packers(Unit *unit, const Entry *entry);
/* NAME or NAME_with, after all the variants. */
void print_entry(Unit *unit, Text *out, const Module *module, const Entry *entry, bool with_context);

#endif
