/* The front end's outline: parse the plan, run its top level with the definitions of -D in place, and then
 * trace the kernels that it has defined. */
#include "gen/front/evaluate.h"

#include <string.h>

typedef struct {
    const char *text;
    bool used;
} Override;

Value overridden(Evaluator *ev, const char *name, Value value)
{
    Override *override = map_find_string(&ev->definitions, name);
    if (!override || override->used) return value;
    override->used = true;
    const char *text = override->text;
    if (value.kind == VALUE_STRING && text[0] != '"' && text[0] != '\'') return STRING_VALUE(text);
    const Source *source =
        clean_source(ev->job, &(Source){formatted(ev->job, "-D %s", name), text, strlen(text)});
    return eval(ev, parse_lone_expression(ev->job, &ev->stack, source));
}

static Override **override_in(Evaluator *ev, const char *definition)
{
    if (!strchr(definition, '=')) fail(ev->job, NOWHERE, "the definition '%s' is not NAME=VALUE", definition);
    return (Override **)map_slot(ev->job, &ev->definitions, definition, strcspn(definition, "="));
}

Plan read_plan(Job *job, const Source *source, const FrontOptions *options)
{
    Plan plan = {0};
    Evaluator *ev = NEW(job, Evaluator);
    *ev = (Evaluator){job,
                      options,
                      &plan,
                      .top_level = {CLONE(job, &(Graph){job}, 1)},
                      .trace = &ev->top_level,
                      .exempt_bytes = job->allocated};
    EACH(definition, options->definitions) {
        Override **override = override_in(ev, *definition);
        *override = CLONE(job, &(Override){strchr(*definition, '=') + 1}, 1);
    }
    source = clean_source(job, source);
    const Definition *module = parse_module(job, &ev->stack, source, 0, source->length);
    ev->at.scope = new_scope(ev, &module->names, NULL);
    run_block(ev, module->body);
    EACH(definition, options->definitions)
        if (!(*override_in(ev, *definition))->used)
            fail(job, NOWHERE, "-D %s: %s has no top-level constant called '%.*s'", *definition, source->name,
                 (int)strcspn(*definition, "="), *definition);
    if (!ev->kernels.count)
        fail(job, (Place){source, 0},
             "the plan has no kernel: a function whose parameters have types, such as x: f32[2, 3]");

    trace_kernels(ev);
    return plan;
}
