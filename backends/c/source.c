/* A whole source file: the runtime, the constants, a section of functions for each target, and the
 * entries that test for overlap and choose among those. */
#include "backends/c/c.h"

#include "backends/c/printer.h"
#include "backends/interface.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_TEXT_CONSTANT_BYTES = 16 << 10, CELLS_ON_A_LINE = 6 };

static const char prelude[] = {
#include "embedded/prelude.h.inc"
};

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
        if (strncmp(at, "#include", strlen("#include")) != 0) put_bytes(&unit.preamble, at, length);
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
        dialect->features ? formatted(job, " __attribute__((target(\"%s\")))", dialect->features) : "");
    put(&unit->undefines, "#undef KILN_TARGET\n");
}

static void close_section(const Unit *unit, Text *out, bool last)
{
    put(out, "\n/* ---- %s ---- */\n\n%s%s", unit->target->name, text_string(&unit->macros),
        text_string(&unit->functions));
    if (!last) put(out, "\n%s", text_string(&unit->undefines));
}

static const char *text_constant(Text *out, const Buffer *constant, const char *name)
{
    Type type = MAX(constant->type, TYPE_U8);
    Text cells = {out->job}, bits = {out->job};
    bool finite = true;
    for (int64_t i = 0; i < MAX(constant->cells, 1); i++) {
        Bits cell = 0;
        if (constant->cells)
            memcpy(&cell, (const char *)constant->data + i * type_size(type), (size_t)type_size(type));
        const char *text = cell_literal(out->job, type, cell), *space = i % CELLS_ON_A_LINE ? " " : "\n    ";
        finite &= text != NULL;
        put(&cells, "%s%s,", space, text ? text : "");
        put(&bits, "%s0x%" PRIx64 ",", space, cell);
    }
    if (finite) {
        put(out, "\nKILN_ALIGNED static const %s %s[] = {%s\n};\n", c_type(type), name, text_string(&cells));
        return name;
    }
    put(out,
        "\nKILN_ALIGNED static const union {\n    uint%d_t bits[%" PRId64 "];\n    %s cells[%" PRId64
        "];\n} %s = {{%s\n}};\n",
        8 * type_size(type), constant->cells, c_type(type), constant->cells, name, text_string(&bits));
    return formatted(out->job, "%s.cells", name);
}

static void print_constants(Unit *unit, Text *out, Text *data, const Module *module)
{
    Job *job = unit->job;
    for (int i = 0; i < module->constants.count; i++) {
        const Buffer *constant = module->constants.at[i];
        const char *name = formatted(job, "kiln_constant_%d", i),
                   *type = c_type(MAX(constant->type, TYPE_U8));
        if (unit->for_tcc) {
            put(out, "extern const %s %s[];\n", type, name);
        } else if (!data || buffer_bytes(constant) <= MOST_TEXT_CONSTANT_BYTES) {
            name = text_constant(out, constant, name);
        } else {
            const char *label = module->kernels.at[0].symbol;
            require_runtime(unit, RUNTIME_DATA);
            require_text(unit, formatted(job, "KILN_DATA(%s__data);\n", label));
            put_bytes(data, (const char[64]){0}, -data->length % 64);
            put(out, "#define %s ((const %s *)(const void *)(%s__data + %zu))\n", name, type, label,
                data->length);
            put_bytes(data, constant->data, (size_t)buffer_bytes(constant));
        }
        *map_pointer_slot(job, &unit->constants, constant) = formatted(job, "%s", name);
    }
}

static const char *joined(Job *job, const char *first, const char *second)
{
    return formatted(job, "%s%s%s", first, *first && *second ? ", " : "", second);
}

/* What the entries of one kernel need to know. */
typedef struct {
    const Kernel *kernel;
    const char **names;
    const char *parameters, *arguments;
    const char *variants[TARGET_COUNT];
    bool takes_context[TARGET_COUNT];
} Entry;

static Entry start_entry(Job *job, const Kernel *kernel)
{
    Entry entry = {kernel, c_argument_names(job, &kernel->graph->signature), c_parameters(job, kernel)};
    Text arguments = {job};
    for (int i = 0; i < kernel->graph->signature.arguments.count; i++)
        put(&arguments, "%s%s", i ? ", " : "", entry.names[i]);
    entry.arguments = text_string(&arguments);
    return entry;
}

static void print_variant(Unit *unit, Entry *entry, int number)
{
    Job *job = unit->job;
    const Function *function = entry->kernel->variants.at[number];
    const char *name = formatted(job, "%s__%s", entry->kernel->symbol, dialect_of(unit->target)->suffix);
    bool forks = print_function(unit, function, LINKAGE_KERNEL, name, entry->names);
    entry->variants[number] = name;
    entry->takes_context[number] = forks;
    if (!function->shared_bytes && !function->task_bytes) return;

    require_runtime(unit, RUNTIME_SCRATCH);
    require_runtime(unit, RUNTIME_THREADS);
    entry->variants[number] = formatted(job, "%s_with", name);
    entry->takes_context[number] = true;
    put(&unit->functions,
        "\nKILN_NOINLINE static int %s_with(%s)\n{\n"
        "    if (context && context->scratch) return %s(%s);\n"
        "    void *scratch = KILN_MALLOC(%" PRId64 " + %" PRId64 " * (size_t)kiln_threads(context));\n"
        "    if (!scratch) return KILN_NO_MEMORY;\n"
        "    int status = %s(%s);\n"
        "    KILN_FREE(scratch);\n"
        "    return status;\n}\n",
        name, joined(job, "const kiln_context *context", entry->parameters), name,
        joined(job, joined(job, forks ? "context" : "", "KILN_NEXT_LINE(context->scratch)"),
               entry->arguments),
        function->shared_bytes + 63, function->task_bytes, name,
        joined(job, joined(job, forks ? "context" : "", "KILN_NEXT_LINE(scratch)"), entry->arguments));
}

static void print_packers(Unit *unit, const Entry *entry)
{
    EACH(packer, entry->kernel->packers)
        print_function(unit, packer->function, LINKAGE_PACKER,
                       packer_symbol(unit->job, entry->kernel, packer),
                       (const char *[]){entry->names[packer->argument], "packed"});
}

/* The name of a macro that says whether this processor runs the target. */
static const char *processor_test(Unit *unit, const Target *target)
{
    const Dialect *dialect = dialect_of(target);
    if (!dialect->features) return NULL;
    Text text = {unit->job};
    put(&text, "#define KILN_HAS_%s (", dialect->suffix);
    for (const char *feature = dialect->features; *feature;) {
        int length = (int)strcspn(feature, ",");
        put(&text, "__builtin_cpu_supports(\"%.*s\")%s", length, feature,
            feature[length] ? " && \\\n    " : ")\n");
        feature += length + (feature[length] != '\0');
    }
    require_text(unit, text_string(&text));
    return formatted(unit->job, "KILN_HAS_%s", dialect->suffix);
}

static const char *overlap_statements(Unit *unit, const Entry *entry)
{
    Job *job = unit->job;
    ArgumentSpans spans = argument_spans(job, entry->kernel);
    bool written = false;
    EACH(span, spans) written |= span->written;
    if (!written || spans.count == 1) return "";
    require_runtime(unit, RUNTIME_OVERLAP);
    Text text = {job}, starts = {job};
    if (!has_many_written(spans)) {
        OverlapTests tests = overlap_tests(job, entry->kernel);
        EACH(test, tests)
            put(&text, "    if (KILN_OVERLAPS(%s, %" PRId64 ", %s, %" PRId64 ")) return KILN_OVERLAP;\n",
                entry->names[test->a], test->a_bytes, entry->names[test->b], test->b_bytes);
        return text_string(&text);
    }
    require_runtime(unit, RUNTIME_SPANS);
    EACH(span, spans) {
        put(&text, "        {%" PRId64 ", %d, %d},\n", span->bytes, span->written, span->gaps);
        put(&starts, "%s, ", entry->names[span->argument]);
    }
    return formatted(job,
                     "    static const kiln_span kiln_spans[] = {\n%s    };\n"
                     "    const void *kiln_starts[] = {%s};\n"
                     "    if (kiln_any_overlap(kiln_starts, kiln_spans, %d)) return KILN_OVERLAP;\n",
                     text_string(&text), text_string(&starts), spans.count);
}

static void print_entry(Unit *unit, Text *out, const Module *module, const Entry *entry, bool with_context)
{
    Job *job = unit->job;
    const char *prototype = c_prototype(job, entry->kernel, with_context);
    const char *tests = module->unchecked ? "" : overlap_statements(unit, entry);
    bool is_the_body =
        !with_context && !*tests && module->targets.count == 1 && !entry->takes_context[0] && !unit->for_tcc;
    put(out, "\n");
    if (is_the_body)
        put(out, "#ifdef __ELF__\n%s __attribute__((alias(\"%s\")));\n#else\n", prototype,
            entry->variants[0]);
    put(out, "%s\n{\n%s%s", prototype, with_context ? "    (void)context;\n" : "", tests);
    for (int number = module->targets.count - 1; number >= 0; number--) {
        const char *test = number ? processor_test(unit, module->targets.at[number]) : NULL;
        const char *context = !entry->takes_context[number] ? "" : with_context ? "context" : "NULL";
        put(out, "    %sreturn %s(%s);\n", test ? formatted(job, "if (%s) ", test) : "",
            entry->variants[number], joined(job, context, entry->arguments));
        if (!test) break;
    }
    put(out, "}\n%s", is_the_body ? "#endif\n" : "");
}

/* Whether a stronger target, which every processor of its architecture runs, leaves it no calls. */
static bool is_superseded(const Module *module, int number)
{
    return number + 1 < module->targets.count && !dialect_of(module->targets.at[number + 1])->features;
}

static void print_module(Text *source, Text *data, const Module *module, bool for_tcc)
{
    Job *job = source->job;
    check_symbols(job, module);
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
