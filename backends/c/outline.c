/* Loops that become functions of their own: a parallel loop, and each heavy loop of a long kernel, since a
 * compiler's time grows faster than a function's length. */
#include "backends/c/statements.h"

#include "backends/captures.h"

/* Those of the loop's captures that were used after `since`. */
static Variables captured(Printer *p, const Captures *captures, int since)
{
    Job *job = p->unit->job;
    Variables all = {0}, used = {0};
    PUSH(job, all, &p->context);
    PUSH(job, all, &p->scratch);
    if (p->in_task) PUSH(job, all, &p->task);
    EACH(buffer, captures->buffers) PUSH(job, all, buffer_variable(p, *buffer));
    EACH(value, captures->values) PUSH(job, all, value_variable(p, *value));
    EACH(variable, all)
        if ((*variable)->last_use > since) PUSH(job, used, *variable);
    return used;
}

static const char *names_of(Job *job, Variables variables, const char *prefix)
{
    Text list = {job};
    EACH(at, variables) put(&list, "%s%s%s", list.length ? ", " : "", prefix, (*at)->name);
    return text_string(&list);
}

void print_outlined(Printer *p, Text *out, const Instr *loop, int depth)
{
    Job *job = out->job;
    int since = p->clock;
    Text body = {job};
    print_loop(p, &body, loop, 1);
    Captures captures = captures_of(job, loop);
    Variables variables = captured(p, &captures, since);
    const char *name = formatted(job, "%s_loop%d", p->name, loop->id);
    put(&p->unit->functions, "\n%sKILN_NOINLINE static %s %s(%s)\n{\n%s%s}\n", function_attributes(p),
        captures.checks ? "int" : "void", name, parameter_list(p, variables), text_string(&body),
        captures.checks ? "    return KILN_OK;\n" : "");
    put_line(out, depth, captures.checks ? "if (%s(%s)) return KILN_BAD_INDEX;" : "%s(%s);", name,
             names_of(job, variables, ""));
}

/* The passes from `first` to `end` of a nest of parallel loops. */
static const char *print_passes(Printer *p, Block nest)
{
    Text out = {p->unit->job};
    const char *body = print_block(p, &LAST(nest)->body, 2), *rest = "pass";
    put_line(&out, 1, "%s (int64_t pass = first; pass < end; pass++) {", for_keyword(p));
    for (int level = nest.count - 1; level >= 0; level--) {
        const char *count = level ? pass_count(p, nest.at[level]) : NULL;
        if (p->values[nest.at[level]->id].variable.last_use)
            put_definition(p, &out, 2, nest.at[level],
                           level ? formatted(out.job, "%s %% %s", rest, count) : rest);
        if (level) rest = formatted(out.job, "%s / %s", rest, count);
    }
    put(&out, "%s    }\n", body);
    return text_string(&out);
}

void print_parallel(Printer *p, Text *out, Instr *loop, int depth)
{
    Job *job = out->job;
    Text *functions = &p->unit->functions;
    Block nest = parallel_nest(job, loop);
    Captures captures = captures_of(job, loop);
    int since = p->clock;
    p->in_task = true;
    const char *body = print_passes(p, nest), *name = formatted(job, "%s_loop%d", p->name, loop->id);
    p->in_task = false;
    Variables shared = captured(p, &captures, since);
    const char *comma = shared.count ? ", " : "";
    bool numbered = p->task.last_use > since;

    require_runtime(p->unit, RUNTIME_TASKS);
    put(functions, "\n%sKILN_NOINLINE static void %s(int64_t first, int64_t end%s%s%s)\n{\n%s",
        function_attributes(p), name, numbered ? ", size_t task" : "", comma,
        shared.count ? parameter_list(p, shared) : "", body);
    print_fence(p, functions, 1, captures.streams);
    put(functions, "}\n\nstruct %s {\n    kiln_split kiln_passes;\n", name);
    EACH(variable, shared) put_line(functions, 1, "%s%s;", (*variable)->type, (*variable)->name);
    put(functions, "};\n\n%sstatic void %s_task(void *closure, size_t task)\n{\n", function_attributes(p),
        name);
    if (shared.count) put_line(functions, 1, "const struct %s *shared = closure;", name);
    put_line(functions, 1, "%s(kiln_first_pass(closure, task), kiln_first_pass(closure, task + 1)%s%s%s);\n}",
             name, numbered ? ", task" : "", comma, names_of(job, shared, "shared->"));

    Text passes = {job};
    EACH(level, nest) {
        const char *count = pass_count(p, *level);
        put(&passes, "%s%s", passes.length ? " * " : "(int64_t)",
            (*level)->args[0] ? formatted(job, "(%s > 0 ? %s : 0)", count, count) : count);
    }
    put_line(out, depth, "struct %s v%d = {{%s, 0}%s%s};", name, loop->id, text_string(&passes), comma,
             names_of(job, shared, ""));
    put_line(out, depth, "kiln_fork(%s, %s_task, &v%d.kiln_passes);", use(p, &p->context), name, loop->id);
}
