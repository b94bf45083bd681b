/* Blocks and loops, and the instructions that have no value. */
#include "backends/c/statements.h"

#include "backends/interface.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONG_FUNCTION = 1000, /* instructions */
    REGISTER_SIZED = 256, /* bytes of a temporary that a compiler may keep in registers */
};

void put_line(Text *out, int depth, const char *format, ...)
{
    put(out, "%*s", 4 * depth, "");
    va_list arguments;
    va_start(arguments, format);
    put_list(out, format, arguments);
    va_end(arguments);
    put(out, "\n");
}

void put_definition(Printer *p, Text *out, int depth, const Instr *instr, const char *text)
{
    /* Without the parentheses that made it an operand. */
    int length = (int)strlen(text), open = 0, at = 0;
    do open += (text[at] == '(') - (text[at] == ')');
    while (++at < length && open);
    int skip = at == length && *text == '(';
    const Variable *variable = value_variable(p, instr);
    put_line(out, depth, "%s%s = %.*s;", variable->type, variable->name, length - 2 * skip, text + skip);
}

bool is_scalar_code(const Printer *p)
{
    return p->unit->for_tcc || !p->unit->target->vector_bytes;
}

const char *for_keyword(const Printer *p)
{
    return is_scalar_code(p) ? "for" : "KILN_FOR";
}

/* What comes before a return: streaming stores are not ordered with any others until then. */
void print_fence(Printer *p, Text *out, int depth, bool streams)
{
    Form any = {TYPE_U8, 1};
    if (streams && has_helper(p->unit, "fence", any))
        put_line(out, depth, "%s();", helper_name(p->unit, "fence", any));
}

const char *pass_count(Printer *p, const Instr *loop)
{
    const Instr *limit = loop->args[0];
    if (!limit) return formatted(p->unit->job, "%" PRId64, loop->count);
    const char *text = scalar_operand(p, limit);
    /* Only targets with mask registers count by bools. */
    return limit->type == TYPE_BOOL ? formatted(p->unit->job, "__builtin_expect(%s != 0, 0)", text) : text;
}

static bool carries_many_sums(const Instr *loop, int registers)
{
    bool sums = loop->carries.count > registers / 2 && loop->carries.count < registers - 1;
    EACH(carry, loop->carries)
        sums &= (*carry)->args[1]->kind == INSTR_APPLY && (*carry)->args[1]->op == OP_FMA;
    return sums;
}

void print_loop(Printer *p, Text *out, const Instr *loop, int depth)
{
    Job *job = out->job;
    /* All carries change at once, so one that takes another's value takes a copy. */
    Text copies = {job}, updates = {job};
    int registers = p->unit->target->registers;
    bool pinned = carries_many_sums(loop, registers);
    EACH(carry, loop->carries) {
        const Value *value = &p->values[(*carry)->id];
        const Instr *next = (*carry)->args[1];
        const char *name = value->variable.name, *text = operand(p, next, value->form).text;
        if (p->values[next->id].block == &loop->carries) {
            put_line(&copies, depth + 1, "%s%s__next = %s;", value_variable(p, *carry)->type, name, text);
            text = formatted(job, "%s__next", name);
        }
        if (pinned && has_helper(p->unit, "in_register", value->form))
            text = call_helper(p->unit, "in_register", value->form, "%s, \"xmm%d\"", text,
                               registers - 1 - (int)(carry - loop->carries.at))
                       .text;
        put_line(&updates, depth + 1, "%s = %s;", name, text);
    }
    const char *body = print_block(p, &loop->body, depth + 1), *index = p->values[loop->id].variable.name;
    EACH(carry, loop->carries) {
        const Value *value = &p->values[(*carry)->id];
        put_definition(p, out, depth, *carry, operand(p, (*carry)->args[0], value->form).text);
        if (!value->variable.last_use) put_line(out, depth, "(void)%s;", value->variable.name);
    }
    put_line(out, depth, "%s (int64_t %s = 0; %s < %s; %s++) {", for_keyword(p), index, index,
             pass_count(p, loop), index);
    put(out, "%s%s%s", body, text_string(&copies), text_string(&updates));
    put_line(out, depth, "}");
    if (!is_scalar_code(p) && !loop->carries.count) put_line(out, depth, "KILN_FORGET_LOADS();");
}

static void print_declare(Printer *p, Text *out, const Instr *instr, int depth)
{
    const Buffer *buffer = instr->address.buffer;
    const Variable *variable = buffer_variable(p, buffer);
    if (!variable->last_use) return;
    if (instr->area == AREA_STACK) {
        put_line(out, depth, "%s %s %s[%" PRId64 "];",
                 buffer->starts_page && !is_scalar_code(p) ? "KILN_STARTS_PAGE" : "KILN_ALIGNED",
                 c_type(type_in_memory(buffer->type)), variable->name, MAX(buffer->cells, 1));
        if (!is_scalar_code(p) && buffer_bytes(buffer) > REGISTER_SIZED)
            put_line(out, depth, "KILN_IN_MEMORY(%s);", variable->name);
        return;
    }
    /* The same bytes hold cells of other types at other times. */
    const char *type = aliasing_name(p->unit, buffer->type), *own = "";
    if (instr->area == AREA_TASK && p->in_task)
        own = formatted(out->job, " + %" PRId64 " * %s", p->function->task_bytes, use(p, &p->task));
    put_line(out, depth, "%s *%s = (void *)(%s + %" PRId64 "%s);", type, variable->name, use(p, &p->scratch),
             instr->offset + (instr->area == AREA_TASK ? p->function->shared_bytes : 0), own);
}

static void print_stream(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *to = address_text(p, &instr->address), *from = address_text(p, instr->source);
    if (p->unit->for_tcc) {
        require_text(p->unit, "void kiln_stream(void *, const void *, size_t), kiln_fence(void);\n");
        put_line(out, depth, "kiln_stream(%s, %s, %" PRId64 ");", to, from,
                 instr->count * type_size(instr->type));
        return;
    }
    if (is_scalar_code(p)) {
        put_line(out, depth, "for (int64_t at__ = 0; at__ < %" PRId64 "; at__++) (%s)[at__] = (%s)[at__];",
                 instr->count, to, from);
        return;
    }
    require_runtime(p->unit, RUNTIME_STREAM);
    put_line(out, depth, "KILN_STREAM(%s, %s, %s, %" PRId64 ");",
             helper_name(p->unit, "stream_line", (Form){TYPE_F32, p->unit->target->vector_bytes / 4}), to,
             from, instr->count * type_size(instr->type));
}

static void print_call(Printer *p, Text *out, const Instr *instr, int depth)
{
    const Function *callee = instr->callee;
    Text types = {out->job}, arguments = {out->job};
    for (int i = 0; i < callee->parameters.count + callee->integers.count; i++) {
        int integer = i - callee->parameters.count;
        put_item(&types, integer < 0 ? "const void *" : "int64_t");
        put_item(&arguments, integer < 0 ? address_text(p, &instr->pointers[i])
                                         : cell_literal(out->job, TYPE_I64, (Bits)instr->integers[integer]));
    }
    require_text(p->unit, formatted(out->job, "void %s(%s);\n", callee->name, text_string(&types)));
    put_line(out, depth, "%s(%s);", callee->name, text_string(&arguments));
}

static void print_check(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *index = p->values[instr->id].variable.name;
    put_definition(p, out, depth, instr, scalar_operand(p, instr->args[0]));
    /* Most indices are not negative, and cost one comparison. */
    put_line(out, depth,
             "if (KILN_RARELY((uint64_t)%s >= %" PRId64 ") && (%s >= 0 || (%s += %" PRId64 ") < 0)) {", index,
             instr->count, index, index, instr->count);
    print_fence(p, out, depth + 1, p->streams);
    put_line(out, depth + 1, "return KILN_BAD_INDEX;");
    put_line(out, depth, "}");
}

static void print_when(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *index = scalar_operand(p, instr->args[0]);
    put_line(out, depth, "if (%s >= %" PRId64 " && %s < %" PRId64 ") {", index, instr->first, index,
             instr->count);
    put(out, "%s", print_block(p, &instr->body, depth + 1));
    put_line(out, depth, "}");
}

static bool is_heavy_loop(const Printer *p, const Instr *instr)
{
    return instr->kind == INSTR_LOOP && p->values[instr->id].work >= HEAVY_LOOP;
}

static void print_instr(Printer *p, Text *out, Instr *instr, int depth, bool splits)
{
    Form any = {TYPE_U8, 1};
    switch (instr->kind) {
    case INSTR_CONSTANT:
    case INSTR_INTEGER:
    case INSTR_CARRY: break;
    case INSTR_APPLY:
    case INSTR_SHUFFLE:
    case INSTR_LOAD:
        if (p->values[instr->id].variable.last_use)
            put_definition(p, out, depth, instr, spell_value(p, instr).text);
        break;
    case INSTR_STORE: put_line(out, depth, "%s;", store_statement(p, instr)); break;
    case INSTR_PREFETCH:
        if (has_helper(p->unit, "prefetch", any))
            put_line(out, depth, "%s(%s);", helper_name(p->unit, "prefetch", any),
                     array_and_position(p, &instr->address));
        break;
    case INSTR_STREAM: print_stream(p, out, instr, depth); break;
    case INSTR_CHECK: print_check(p, out, instr, depth); break;
    case INSTR_DECLARE: print_declare(p, out, instr, depth); break;
    case INSTR_WHEN: print_when(p, out, instr, depth); break;
    case INSTR_CALL: print_call(p, out, instr, depth); break;
    case INSTR_LOOP:
        if (instr->parallel)
            print_parallel(p, out, instr, depth);
        else if (splits && is_heavy_loop(p, instr) && !instr->carries.count)
            print_outlined(p, out, instr, depth);
        else
            print_loop(p, out, instr, depth);
        break;
    }
}

const char *print_block(Printer *p, const Block *block, int depth)
{
    Job *job = p->unit->job;
    int heavy_loops = 0;
    EACH(instr, *block) heavy_loops += is_heavy_loop(p, *instr);
    bool splits = heavy_loops > 1 && p->function->id_count > LONG_FUNCTION && !p->unit->for_tcc;

    Text *statements = NEW_ARRAY(job, Text, block->count), all = {job};
    for (int i = block->count - 1; i >= 0; i--) {
        statements[i].job = job;
        print_instr(p, &statements[i], block->at[i], depth, splits);
    }
    for (int i = 0; i < block->count; i++) put_bytes(&all, statements[i].bytes, statements[i].length);
    return text_string(&all);
}
