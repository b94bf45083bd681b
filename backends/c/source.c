/* A whole source file: the runtime, the constants, a section of functions for each target, and the
 * entries. */
#include "backends/c/c.h"

#include "backends/c/printer.h"
#include "backends/c/source.h"
#include "backends/interface.h"
#include "embedded.h"

#include <string.h>

static const char prelude[] = EMBEDDED_PRELUDE_H;

/* For compilers without GNU's builtins. A freestanding one need not have math.h. */
static const char math_declarations[] = "float fmaf(float, float, float), sqrtf(float);\n"
                                        "double fma(double, double, double), sqrt(double);\n";

static const char tcc_types[] =
    "typedef unsigned char uint8_t;\ntypedef int int32_t;\ntypedef unsigned uint32_t;\n"
    "typedef long int64_t;\ntypedef unsigned long uint64_t, size_t, uintptr_t;\n"
    "typedef _Bool bool;\n#define NULL ((void *)0)\n"
    "#define KILN_ALIGNED\n#define KILN_MAY_ALIAS\n#define KILN_NOINLINE\n#define KILN_RARELY(condition) "
    "(condition)\n"
    "void *malloc(size_t), free(void *);\n#define KILN_MALLOC malloc\n#define KILN_FREE free\n";

static Unit start_unit(Job *job, bool for_tcc)
{
    Unit unit = {job, for_tcc, .preamble = {job}};
    if (!for_tcc) {
        put(&unit.preamble, "%s\n#include <stdbool.h>\n\n%s", runtime_header, prelude);
        return unit;
    }
    put(&unit.preamble, "%s%s", tcc_types, math_declarations);
    for (const char *at = runtime_header; *at;) {
        size_t length = strcspn(at, "\n") + 1;
        if (!starts_with(at, "#include")) put_bytes(&unit.preamble, at, length);
        at += length;
    }
    return unit;
}

static void open_section(Unit *unit, const Target *target)
{
    Job *job = unit->job;
    const Dialect *dialect = dialect_of(target);
    unit->target = target;
    unit->macros = unit->undefines = unit->functions = (Text){job};
    unit->in_macros = (Map){0};
    if (unit->for_tcc) return;
    if (!target->vector_bytes) {
        put(&unit->macros, "#ifndef __GNUC__\n%s#endif\n", math_declarations);
        return;
    }
    require_text(unit, formatted(job,
                                 "\n#ifndef %s\n#error \"this file needs a compiler that defines %s: choose "
                                 "its processor with --target\"\n#endif\n",
                                 dialect->compiler, dialect->compiler));
    if (dialect->header) require_text(unit, formatted(job, "#include <%s>\n", dialect->header));
    require_runtime(unit, RUNTIME_VECTORS);
    put(&unit->macros, "#define KILN_TARGET KILN_AS_WRITTEN%s\n",
        dialect->features ? formatted(job, " __attribute__((target(\"%s\" KILN_UNTUNED)))", dialect->features)
                          : "");
    put(&unit->undefines, "#undef KILN_TARGET\n");
}

static void close_section(const Unit *unit, Text *out, bool last)
{
    put(out, "\n/* ---- %s ---- */\n\n%s%s", unit->target->name, text_string(&unit->macros),
        text_string(&unit->functions));
    if (!last) put(out, "\n%s", text_string(&unit->undefines));
}

/* Whether a stronger target, which every processor of its architecture runs, leaves it no calls. */
static bool is_superseded(const Module *module, int number)
{
    return number + 1 < module->targets.count && !dialect_of(module->targets.at[number + 1])->features;
}

static void print_module(Text *source, Text *data, const Module *module, bool for_tcc)
{
    Job *job = source->job;
    Unit unit = start_unit(job, for_tcc);
    Text rest = {job};
    print_constants(&unit, &rest, data, module);
    LIST(Entry) entries = {0};
    EACH(kernel, module->kernels) PUSH(job, entries, start_entry(job, kernel));
    for (int number = 0; number < module->targets.count; number++) {
        open_section(&unit, module->targets.at[number]);
        EACH(entry, entries) {
            if (!is_superseded(module, number)) print_variant(&unit, entry, number);
            if (number == 0) print_packers(&unit, entry);
        }
        close_section(&unit, &rest, number == module->targets.count - 1);
    }
    put(&rest, "\n/* ---- entries ---- */\n");
    EACH(entry, entries) {
        print_entry(&unit, &rest, module, entry, false);
        print_entry(&unit, &rest, module, entry, true);
    }
    put(source, "/* %s */\n\n%s%s", generated_notice(job, module), text_string(&unit.preamble),
        text_string(&rest));
}

void write_c(Text *source, Text *data, const Module *module)
{
    print_module(source, data, module, false);
}

void write_c_for_tcc(Text *source, const Module *module)
{
    print_module(source, NULL, module, true);
}

void write_c_routines(Text *source, Routines routines, const char *table)
{
    Job *job = source->job;
    Unit unit = start_unit(job, false);
    Text rest = {job}, addresses = {job};
    for (int i = 0; i < routines.count; i++) {
        const Function *routine = routines.at[i];
        if (!unit.target) open_section(&unit, routine->target);
        const char *name = formatted(job, "%s__%s", routine->name, dialect_of(routine->target)->suffix);
        print_function(&unit, routine, LINKAGE_ROUTINE, name, NULL);
        put(&addresses, "    (void (*)(void))%s,\n", name);
        if (i + 1 < routines.count && routines.at[i + 1]->target->id == routine->target->id) continue;
        close_section(&unit, &rest, false);
        unit.target = NULL;
    }
    put(source,
        "/* Routines generated by kiln " KILN_VERSION
        ". Do not edit. */\n\n%s%s\nvoid (*const %s[])(void) = {\n%s};\n",
        text_string(&unit.preamble), text_string(&rest), table, text_string(&addresses));
}
