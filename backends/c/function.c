/* A function: a survey of its instructions, then its body, and last its head, when it is known which
 * parameters are used. */
#include "backends/c/statements.h"

#include "backends/captures.h"
#include "backends/interface.h"

#include <string.h>

enum { UNKNOWN_COUNT = 64 }; /* stands for a count that is given at run time */

static const char *cell_pointer(Job *job, const Buffer *buffer)
{
    return formatted(job, "%s%s *", buffer_is_read_only(buffer) ? "const " : "",
                     c_type(type_in_memory(buffer->type)));
}

static Variable *name_buffer(Printer *p, const Buffer *buffer, const char *type, const char *name)
{
    Job *job = p->unit->job;
    return *map_pointer_slot(job, &p->buffers, buffer) = CLONE(job, &((Variable){type, name}), 1);
}

static void count_use(Instr *value, void *printer)
{
    ((Printer *)printer)->values[value->id].uses++;
}

/* Names the values and temporaries, and returns the work of one run of the block. */
static int64_t survey(Printer *p, const Block *block)
{
    Job *job = p->unit->job;
    int64_t work = 0;
    EACH(at, *block) {
        const Instr *instr = *at;
        Value *value = &p->values[instr->id];
        bool is_index =
            instr->kind == INSTR_LOOP || instr->kind == INSTR_CHECK || instr->kind == INSTR_INTEGER;
        p->epoch += !instr->lanes || instr->kind == INSTR_LOOP;
        p->streams |= instr->kind == INSTR_STREAM;
        *value = (Value){.variable.name = formatted(job, "%c%d", is_index ? 'i' : 'v', instr->id),
                         .block = block,
                         .epoch = p->epoch};
        choose_form(p, instr);
        if (instr->kind == INSTR_DECLARE)
            name_buffer(p, instr->address.buffer, cell_pointer(job, instr->address.buffer),
                        formatted(job, "t%d", instr->id));
        if (instr->kind == INSTR_STORE) p->values[instr->args[0]->id].stored = true;
        survey(p, &instr->carries);
        int64_t passes = instr->kind != INSTR_LOOP ? 1
                         : instr->args[0]          ? UNKNOWN_COUNT
                                                   : MIN(instr->count, HEAVY_LOOP);
        int64_t body = survey(p, &instr->body);
        if (instr->kind != INSTR_CARRY) each_operand(instr, count_use, p);
        EACH(carry, instr->carries) each_operand(*carry, count_use, p);
        value->work = MIN(1 + passes * body, HEAVY_LOOP);
        p->epoch += instr->body.count > 0 || instr->kind == INSTR_STORE;
        work += value->work;
    }
    return work;
}

Variable *value_variable(Printer *p, const Instr *instr)
{
    Value *value = &p->values[instr->id];
    value->variable.type = formatted(p->unit->job, "%s ", form_name(p->unit, value->form));
    return &value->variable;
}

const char *function_attributes(const Printer *p)
{
    return is_scalar_code(p) ? "" : "KILN_TARGET ";
}

/* Vector code has its loads and stores in order already. With `restrict`, compilers move them and spill. */
const char *parameter_list(const Printer *p, Variables variables)
{
    Text list = {p->unit->job};
    EACH(at, variables) {
        bool restricted = is_scalar_code(p) && p->linkage != LINKAGE_ROUTINE && strchr((*at)->type, '*');
        put(&list, "%s%s%s%s", list.length ? ", " : "", (*at)->type, restricted ? "restrict " : "",
            (*at)->name);
    }
    return list.length ? text_string(&list) : "void";
}

/* The type that the header gives a parameter, where that is not a pointer to its cells. */
static const char *given_type(Job *job, const Buffer *buffer, Linkage linkage, bool last)
{
    if (linkage == LINKAGE_ROUTINE) return NULL;
    if (linkage == LINKAGE_PACKER) return last ? "void *" : buffer->type == TYPE_BOOL ? "const bool *" : NULL;
    const Argument *argument = buffer->argument;
    bool differs =
        argument && !argument_by_value(argument) && (argument->packed || argument->type == TYPE_BOOL);
    return differs ? c_argument_type(job, argument) : NULL;
}

bool print_function(Unit *unit, const Function *function, Linkage linkage, const char *name,
                    const char **names)
{
    Job *job = unit->job;
    Printer p = {unit,
                 function,
                 linkage,
                 name,
                 NEW_ARRAY(job, Value, function->id_count),
                 .context = {"const kiln_context *", "context"},
                 .scratch = {"char *", "scratch"},
                 .task = {"size_t ", "task"}};
    for (int i = 0; i < function->parameters.count; i++) {
        const Buffer *buffer = function->parameters.at[i];
        bool by_value = buffer->argument && argument_by_value(buffer->argument);
        name_buffer(&p, buffer, by_value ? c_argument_type(job, buffer->argument) : cell_pointer(job, buffer),
                    names ? names[i] : formatted(job, "p%d", i));
    }
    survey(&p, &function->integers);
    survey(&p, &function->body);
    const char *body = print_block(&p, &function->body, 1);

    Variables parameters = {0};
    Text opening = {job};
    bool takes_context = p.context.last_use && linkage == LINKAGE_KERNEL;
    if (takes_context) PUSH(job, parameters, &p.context);
    if (p.context.last_use && !takes_context) put_line(&opening, 1, "const kiln_context *context = NULL;");
    if (function_uses_scratch(function)) PUSH(job, parameters, &p.scratch);
    EACH(buffer, function->parameters) {
        Variable *variable = buffer_variable(&p, *buffer);
        const char *type = given_type(job, *buffer, linkage, buffer == &LAST(function->parameters));
        if (type) {
            Variable given = {type, formatted(job, "%s__given", variable->name), variable->last_use};
            if (given.last_use)
                put_line(&opening, 1, "%s%s = (%s)%s;", variable->type, variable->name, variable->type,
                         given.name);
            variable = CLONE(job, &given, 1);
        }
        PUSH(job, parameters, variable);
    }
    EACH(integer, function->integers) PUSH(job, parameters, value_variable(&p, *integer));
    EACH(parameter, parameters)
        if (!(*parameter)->last_use) put_line(&opening, 1, "(void)%s;", (*parameter)->name);

    static const char *const heads[] = {"KILN_NOINLINE static int", "void", "static void"};
    const char *epilogue = linkage == LINKAGE_KERNEL ? "return KILN_OK;" : dialect_of(unit->target)->epilogue;
    put(&unit->functions, "\n%s%s %s(%s)\n{\n%s%s", function_attributes(&p), heads[linkage], name,
        parameter_list(&p, parameters), text_string(&opening), body);
    print_fence(&p, &unit->functions, 1, p.streams);
    if (epilogue && linkage != LINKAGE_PACKER) put_line(&unit->functions, 1, "%s", epilogue);
    put(&unit->functions, "}\n");
    return takes_context;
}
