/* Nests as text. A product with a bias reads:
 *
 *     nest [8, 32] fold [64]
 *         %0 = f32 x[0; 64, 0, 1]
 *         %1 = f32 w[0; 0, 1, 32]
 *         %2 = f32 dot fused %0 %1
 *         ...
 *
 * where an access is its buffer, its offset and a stride for each axis. */
#include "ir/map.h"
#include "ir/nest.h"

#include <inttypes.h>

typedef struct {
    Text *out;
    Map names;
    int buffers, counters;
} Printer;

static const char *name_of(Printer *p, const void *object, const char *prefix, int *count)
{
    void **name = map_pointer_slot(p->out->job, &p->names, object);
    if (!*name) *name = formatted(p->out->job, "%s%d", prefix, (*count)++);
    return *name;
}

static const char *buffer_name(Printer *p, const Buffer *buffer)
{
    if (buffer->argument) return buffer->argument->name;
    return name_of(p, buffer, buffer->kind == BUFFER_CONSTANT ? "$c" : "$t", &p->buffers);
}

static const char *counter_name(Printer *p, const Counter *counter)
{
    return name_of(p, counter, "$i", &p->counters);
}

static void print_access(Printer *p, const Nest *nest, const Access *access)
{
    put(p->out, "%s[%" PRId64, buffer_name(p, access->buffer), access->offset);
    EACH(shift, access->shifts) {
        if (shift->counter)
            put(p->out, " + %s", counter_name(p, shift->counter));
        else
            put(p->out, " + %%%d", shift->check);
        put(p->out, " * %" PRId64, shift->stride);
    }
    if (nest->rank > 0) put(p->out, "; ");
    put_integers(p->out, access->strides, nest->rank);
    put(p->out, "]");
}

static void print_expr(Printer *p, const Nest *nest, const Expr *expr)
{
    Text *out = p->out;
    if (expr->kind != EXPR_STORE) put(out, "%%%d = %s ", (int)(expr - nest->exprs.at), type_name(expr->type));
    switch (expr->kind) {
    case EXPR_CONSTANT: put_cell(out, expr->type, expr->bits); break;
    case EXPR_LOAD: print_access(p, nest, expr->access); break;
    case EXPR_COUNTER: put(out, "%s", counter_name(p, expr->counter)); break;
    case EXPR_APPLY: put(out, "%s", op_name(expr->op)); break;
    case EXPR_CHECK: put(out, "check below %" PRId64, expr->extent); break;
    case EXPR_FOLD:
        put(out, "%s%s", fold_name(nest->fold.kind), nest->fold.fused ? " fused" : "");
        if (nest->fold.lanes > 1) put(out, " in %d lanes", nest->fold.lanes);
        break;
    case EXPR_STORE:
        print_access(p, nest, expr->access);
        put(out, " =");
        break;
    }
    for (int arg = 0; arg < MAX_OPERANDS; arg++)
        if (expr->args[arg] != NO_EXPR) put(out, " %%%d", expr->args[arg]);
}

static void print_nest(Printer *p, const char *title, const Nest *nest, int indent)
{
    put(p->out, "%s [", title);
    put_integers(p->out, nest->extents, nest->kept);
    if (nest->kept < nest->rank) put(p->out, "] fold [");
    put_integers(p->out, nest->extents + nest->kept, nest->rank - nest->kept);
    put(p->out, "]\n");
    EACH(expr, nest->exprs) {
        put(p->out, "%*s", indent + 4, "");
        print_expr(p, nest, expr);
        put(p->out, "\n");
    }
}

static void print_steps(Printer *p, Steps steps, int indent)
{
    EACH(step, steps) {
        put(p->out, "%*s", indent, "");
        switch (step->kind) {
        case STEP_NEST: print_nest(p, "nest", step->nest, indent); break;
        case STEP_STREAM: print_nest(p, "stream", step->nest, indent); break;
        case STEP_LOOP:
            put(p->out, "for %s < ", counter_name(p, step->counter));
            if (step->counter->limit)
                put(p->out, "%s", buffer_name(p, step->counter->limit));
            else
                put(p->out, "%" PRId64, step->counter->count);
            put(p->out, "%s\n", step->parallel ? ", parallel" : step->independent ? ", independent" : "");
            break;
        case STEP_WHEN:
            put(p->out, "when %" PRId64 " <= %s < %" PRId64 "\n", step->first, counter_name(p, step->counter),
                step->end);
            break;
        }
        print_steps(p, step->body, indent + 4);
    }
}

void program_print(Text *out, const Program *program)
{
    print_steps(&(Printer){out}, program->steps, 0);
}
