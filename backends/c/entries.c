/* What stands between a caller and a kernel's body: the test for overlap, the choice of a target, and the
 * allocation of scratch. */
#include "backends/c/source.h"

#include "backends/c/printer.h"
#include "backends/interface.h"

#include <inttypes.h>
#include <string.h>

static const char *joined(Job *job, const char *first, const char *second)
{
    return formatted(job, "%s%s%s", first, *first && *second ? ", " : "", second);
}

Entry start_entry(Job *job, const Kernel *kernel)
{
    Entry entry = {kernel, c_argument_names(job, &kernel->graph->signature), c_parameters(job, kernel)};
    Text arguments = {job};
    for (int i = 0; i < kernel->graph->signature.arguments.count; i++) put_item(&arguments, entry.names[i]);
    entry.arguments = text_string(&arguments);
    return entry;
}

void print_variant(Unit *unit, Entry *entry, int number)
{
    Job *job = unit->job;
    const Function *function = entry->kernel->variants.at[number];
    const char *name = formatted(job, "%s__%s", entry->kernel->symbol, dialect_of(unit->target)->suffix);
    bool forks = print_function(unit, function, LINKAGE_KERNEL, name, entry->names);
    entry->variants[number] = name;
    entry->takes_context[number] = forks;
    if (!function_uses_scratch(function)) return;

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
        function->shared_bytes + LINE_BYTES - 1, function->task_bytes, name,
        joined(job, joined(job, forks ? "context" : "", "KILN_NEXT_LINE(scratch)"), entry->arguments));
}

void print_packers(Unit *unit, const Entry *entry)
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

void print_entry(Unit *unit, Text *out, const Module *module, const Entry *entry, bool with_context)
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
