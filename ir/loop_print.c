/* Prints the loop IR, an instruction a line:
 *
 *     for %0 < 12 parallel
 *       %1 = load f32x8 x[16 + 64*%0]
 *       store f32x8 out[8*%0], %1
 *
 * Arguments go by their names. Other buffers are numbered as they appear. */
#include "ir/loop.h"
#include "ir/map.h"

#include <inttypes.h>

typedef struct {
    Text *out;
    Map names;
} Printer;

static const char *name_of(Printer *p, const Buffer *buffer)
{
    if (buffer->argument) return buffer->argument->name;
    void **name = map_pointer_slot(p->out->job, &p->names, buffer);
    const char *stem = buffer->kind == BUFFER_CONSTANT ? "c" : buffer->kind == BUFFER_TEMPORARY ? "t" : "p";
    if (!*name) *name = formatted(p->out->job, "$%s%zu", stem, p->names.count - 1);
    return *name;
}

static void print_buffer(Printer *p, const Buffer *buffer)
{
    put(p->out, "%s: %s[%" PRId64 "]", name_of(p, buffer), type_name(buffer->type), buffer->cells);
}

static void print_address(Printer *p, const Address *address)
{
    put(p->out, "%s[", name_of(p, address->buffer));
    const char *plus = "";
    if (address->offset != 0 || address->terms.count == 0) {
        put(p->out, "%" PRId64, address->offset);
        plus = " + ";
    }
    EACH(term, address->terms) {
        put(p->out, "%s%" PRId64 "*%%%d", plus, term->stride, term->index->id);
        if (term->scale) put(p->out, "*%%%d", term->scale->id);
        plus = " + ";
    }
    put(p->out, "]");
}

/* "%3 = add f32x8 ", or the part of it that the instruction has. */
static void print_head(Printer *p, const Instr *instr, const char *name)
{
    if (instr->kind != INSTR_STORE) put(p->out, "%%%d = ", instr->id);
    put(p->out, "%s %s", name, type_name(instr->type));
    if (instr->lanes > 1) put(p->out, "x%d", instr->lanes);
    put(p->out, " ");
}

static void print_operands(Printer *p, const Instr *instr)
{
    for (int i = 0; i < MAX_OPERANDS && instr->args[i]; i++)
        put(p->out, "%s%%%d", i ? ", " : "", instr->args[i]->id);
}

static void print_constant(Printer *p, const Instr *instr)
{
    int shown = instr_is_splat(instr) ? 1 : instr->lanes;
    print_head(p, instr, "constant");
    for (int lane = 0; lane < shown; lane++) {
        if (lane) put(p->out, ", ");
        put_cell(p->out, instr->type, instr->bits[lane]);
    }
}

static void print_shuffle(Printer *p, const Instr *instr)
{
    print_head(p, instr, "shuffle");
    print_operands(p, instr);
    for (int lane = 0; lane < instr->lanes; lane++) {
        put(p->out, lane ? " " : " <");
        if (instr->picks[lane] == ANY_LANE)
            put(p->out, "_");
        else
            put(p->out, "%d", instr->picks[lane]);
    }
    put(p->out, ">");
}

static void print_access(Printer *p, const Instr *instr)
{
    print_head(p, instr, instr->kind == INSTR_LOAD ? "load" : "store");
    print_address(p, &instr->address);
    if (instr->kind == INSTR_STORE) put(p->out, ", %%%d", instr->args[0]->id);
    if (instr->active != instr->lanes) put(p->out, " first %d", instr->active);
}

static void print_declaration(Printer *p, const Instr *instr)
{
    put(p->out, "declare ");
    print_buffer(p, instr->address.buffer);
    switch (instr->area) {
    case AREA_STACK: put(p->out, " on the stack"); break;
    case AREA_SHARED: put(p->out, " at shared + %" PRId64, instr->offset); break;
    case AREA_TASK: put(p->out, " at task + %" PRId64, instr->offset); break;
    }
}

static void print_call(Printer *p, const Instr *instr)
{
    put(p->out, "call %s(", instr->callee->name);
    for (int i = 0; i < instr->callee->parameters.count; i++) {
        if (i) put(p->out, ", ");
        print_address(p, &instr->pointers[i]);
    }
    if (instr->callee->integers.count) put(p->out, "; ");
    put_integers(p->out, instr->integers, instr->callee->integers.count);
    put(p->out, ")");
}

static void print_instr(Printer *p, const Instr *instr)
{
    switch (instr->kind) {
    case INSTR_CONSTANT: print_constant(p, instr); break;
    case INSTR_INTEGER: put(p->out, "%%%d = integer", instr->id); break;
    case INSTR_APPLY:
    case INSTR_CARRY:
        print_head(p, instr, instr->kind == INSTR_APPLY ? op_name(instr->op) : "carry");
        print_operands(p, instr);
        break;
    case INSTR_SHUFFLE: print_shuffle(p, instr); break;
    case INSTR_LOAD:
    case INSTR_STORE: print_access(p, instr); break;
    case INSTR_PREFETCH:
        put(p->out, "prefetch ");
        print_address(p, &instr->address);
        break;
    case INSTR_STREAM:
        put(p->out, "stream %" PRId64 " cells to ", instr->count);
        print_address(p, &instr->address);
        put(p->out, " from ");
        print_address(p, instr->source);
        break;
    case INSTR_CHECK:
        put(p->out, "%%%d = check %%%d < %" PRId64, instr->id, instr->args[0]->id, instr->count);
        break;
    case INSTR_DECLARE: print_declaration(p, instr); break;
    case INSTR_LOOP:
        if (instr->args[0])
            put(p->out, "for %%%d < %%%d", instr->id, instr->args[0]->id);
        else
            put(p->out, "for %%%d < %" PRId64, instr->id, instr->count);
        if (instr->parallel) put(p->out, " parallel");
        break;
    case INSTR_WHEN:
        put(p->out, "when %" PRId64 " <= %%%d < %" PRId64, instr->first, instr->args[0]->id, instr->count);
        break;
    case INSTR_CALL: print_call(p, instr); break;
    }
}

static void print_block(Printer *p, Block block, int depth)
{
    EACH(instr, block) {
        put(p->out, "%*s", 2 * depth, "");
        print_instr(p, *instr);
        put(p->out, "\n");
        print_block(p, (*instr)->carries, depth + 1);
        print_block(p, (*instr)->body, depth + 1);
    }
}

void function_print(Text *out, const Function *function)
{
    Printer p = {out};
    put(out, "%s(", function->name ? function->name : "function");
    EACH(parameter, function->parameters) {
        if (parameter != function->parameters.at) put(out, ", ");
        print_buffer(&p, *parameter);
    }
    put(out, ") for %s", function->target->name);
    if (function_uses_scratch(function))
        put(out, ", scratch %" PRId64 " shared + %" PRId64 " a task", function->shared_bytes,
            function->task_bytes);
    put(out, "\n");
    print_block(&p, function->integers, 1);
    print_block(&p, function->body, 1);
}
