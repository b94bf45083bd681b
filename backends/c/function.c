/* Statements and functions. A parallel loop becomes a function of its own, and so does each heavy loop
 * of a long kernel, since a compiler's time grows faster than a function's length. */
#include "backends/c/printer.h"

#include "backends/captures.h"
#include "backends/interface.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONG_FUNCTION = 1000, /* instructions */
    HEAVY_LOOP = 2000,    /* instructions run: enough to hide a call */
    REGISTER_SIZED = 256, /* bytes of a temporary that a compiler may keep in registers */
    UNKNOWN_COUNT = 64,   /* stands for a count that is given at run time */
};

typedef LIST(Variable *) Variables;

static const char *print_block(Printer *p, const Block *block, int depth);

static const char *cell_pointer(Job *job, const Buffer *buffer)
{
    return formatted(job, "%s%s *", buffer_is_read_only(buffer) ? "const " : "",
                     c_type(buffer->type == TYPE_BOOL ? TYPE_U8 : buffer->type));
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
        survey(p, &instr->carries);
        int64_t passes = instr->kind != INSTR_LOOP ? 1
                         : instr->args[0]          ? UNKNOWN_COUNT
                                                   : MIN(instr->count, HEAVY_LOOP);
        int64_t body = survey(p, &instr->body);
        if (instr->kind != INSTR_CARRY) each_operand(instr, count_use, p);
        EACH(carry, instr->carries) each_operand(*carry, count_use, p);
        value->work = MIN(1 + passes * body, HEAVY_LOOP);
        p->epoch += instr->body.count > 0;
        work += value->work;
    }
    return work;
}

static Variable *value_variable(Printer *p, const Instr *instr)
{
    Value *value = &p->values[instr->id];
    value->variable.type = formatted(p->unit->job, "%s ", form_name(p->unit, value->form));
    return &value->variable;
}

static void PRINTF_LIKE(3) line(Text *out, int depth, const char *format, ...)
{
    put(out, "%*s", 4 * depth, "");
    va_list arguments;
    va_start(arguments, format);
    put_list(out, format, arguments);
    va_end(arguments);
    put(out, "\n");
}

static void define(Printer *p, Text *out, int depth, const Instr *instr, const char *text)
{
    /* Without the parentheses that made it an operand. */
    int length = (int)strlen(text), open = 0, at = 0;
    do open += (text[at] == '(') - (text[at] == ')');
    while (++at < length && open);
    int skip = at == length && *text == '(';
    const Variable *variable = value_variable(p, instr);
    line(out, depth, "%s%s = %.*s;", variable->type, variable->name, length - 2 * skip, text + skip);
}

static bool is_scalar_code(const Printer *p)
{
    return p->unit->for_tcc || !p->unit->target->vector_bytes;
}

static const char *attributes(const Printer *p)
{
    return is_scalar_code(p) ? "" : "KILN_TARGET ";
}

static const char *for_keyword(const Printer *p)
{
    return is_scalar_code(p) ? "for" : "KILN_FOR";
}

/* What comes before a return: streaming stores are not ordered with any others until then. */
static void print_fence(Printer *p, Text *out, int depth, bool streams)
{
    Form any = {TYPE_U8, 1};
    if (streams && has_helper(p->unit, "fence", any))
        line(out, depth, "%s();", helper_name(p->unit, "fence", any));
}

static const char *pass_count(Printer *p, const Instr *loop)
{
    return loop->args[0] ? scalar_operand(p, loop->args[0])
                         : formatted(p->unit->job, "%" PRId64, loop->count);
}

static void print_loop(Printer *p, Text *out, const Instr *loop, int depth)
{
    Job *job = out->job;
    /* All carries change at once, so one that takes another's value takes a copy. */
    Text copies = {job}, updates = {job};
    EACH(carry, loop->carries) {
        const Value *value = &p->values[(*carry)->id];
        const Instr *next = (*carry)->args[1];
        const char *name = value->variable.name, *text = operand(p, next, value->form).text;
        if (p->values[next->id].block == &loop->carries) {
            line(&copies, depth + 1, "%s%s__next = %s;", value_variable(p, *carry)->type, name, text);
            text = formatted(job, "%s__next", name);
        }
        line(&updates, depth + 1, "%s = %s;", name, text);
    }
    const char *body = print_block(p, &loop->body, depth + 1), *index = p->values[loop->id].variable.name;
    EACH(carry, loop->carries) {
        const Value *value = &p->values[(*carry)->id];
        define(p, out, depth, *carry, operand(p, (*carry)->args[0], value->form).text);
        if (!value->variable.last_use) line(out, depth, "(void)%s;", value->variable.name);
    }
    line(out, depth, "%s (int64_t %s = 0; %s < %s; %s++) {", for_keyword(p), index, index,
         pass_count(p, loop), index);
    put(out, "%s%s%s", body, text_string(&copies), text_string(&updates));
    line(out, depth, "}");
}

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

/* Vector code has its loads and stores in order already. With `restrict`, compilers move them and spill. */
static const char *declarations(const Printer *p, Variables variables)
{
    Text list = {p->unit->job};
    EACH(at, variables) {
        bool restricted = is_scalar_code(p) && p->linkage != LINKAGE_ROUTINE && strchr((*at)->type, '*');
        put(&list, "%s%s%s%s", list.length ? ", " : "", (*at)->type, restricted ? "restrict " : "",
            (*at)->name);
    }
    return list.length ? text_string(&list) : "void";
}

static const char *names_of(Job *job, Variables variables, const char *prefix)
{
    Text list = {job};
    EACH(at, variables) put(&list, "%s%s%s", list.length ? ", " : "", prefix, (*at)->name);
    return text_string(&list);
}

static void print_outlined(Printer *p, Text *out, const Instr *loop, int depth)
{
    Job *job = out->job;
    int since = p->clock;
    Text body = {job};
    print_loop(p, &body, loop, 1);
    Captures captures = captures_of(job, loop);
    Variables variables = captured(p, &captures, since);
    const char *name = formatted(job, "%s_loop%d", p->name, loop->id);
    put(&p->unit->functions, "\n%sKILN_NOINLINE static %s %s(%s)\n{\n%s%s}\n", attributes(p),
        captures.checks ? "int" : "void", name, declarations(p, variables), text_string(&body),
        captures.checks ? "    return KILN_OK;\n" : "");
    line(out, depth, captures.checks ? "if (%s(%s)) return KILN_BAD_INDEX;" : "%s(%s);", name,
         names_of(job, variables, ""));
}

/* The passes from `first` to `end` of a nest of parallel loops. */
static const char *print_passes(Printer *p, Block nest)
{
    Text out = {p->unit->job};
    const char *body = print_block(p, &LAST(nest)->body, 2), *rest = "pass";
    line(&out, 1, "%s (int64_t pass = first; pass < end; pass++) {", for_keyword(p));
    for (int level = nest.count - 1; level >= 0; level--) {
        const char *count = level ? pass_count(p, nest.at[level]) : NULL;
        if (p->values[nest.at[level]->id].variable.last_use)
            define(p, &out, 2, nest.at[level], level ? formatted(out.job, "%s %% %s", rest, count) : rest);
        if (level) rest = formatted(out.job, "%s / %s", rest, count);
    }
    put(&out, "%s    }\n", body);
    return text_string(&out);
}

static void print_parallel(Printer *p, Text *out, Instr *loop, int depth)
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
    put(functions, "\n%sKILN_NOINLINE static void %s(int64_t first, int64_t end%s%s%s)\n{\n%s", attributes(p),
        name, numbered ? ", size_t task" : "", comma, shared.count ? declarations(p, shared) : "", body);
    print_fence(p, functions, 1, captures.streams);
    put(functions, "}\n\nstruct %s {\n    kiln_split kiln_passes;\n", name);
    EACH(variable, shared) line(functions, 1, "%s%s;", (*variable)->type, (*variable)->name);
    put(functions, "};\n\n%sstatic void %s_task(void *closure, size_t task)\n{\n", attributes(p), name);
    if (shared.count) line(functions, 1, "const struct %s *shared = closure;", name);
    line(functions, 1, "%s(kiln_first_pass(closure, task), kiln_first_pass(closure, task + 1)%s%s%s);\n}",
         name, numbered ? ", task" : "", comma, names_of(job, shared, "shared->"));

    Text passes = {job};
    EACH(level, nest) {
        const char *count = pass_count(p, *level);
        put(&passes, "%s%s", passes.length ? " * " : "(int64_t)",
            (*level)->args[0] ? formatted(job, "(%s > 0 ? %s : 0)", count, count) : count);
    }
    line(out, depth, "struct %s v%d = {{%s, 0}%s%s};", name, loop->id, text_string(&passes), comma,
         names_of(job, shared, ""));
    line(out, depth, "kiln_fork(%s, %s_task, &v%d.kiln_passes);", use(p, &p->context), name, loop->id);
}

static void print_declare(Printer *p, Text *out, const Instr *instr, int depth)
{
    const Buffer *buffer = instr->address.buffer;
    const Variable *variable = buffer_variable(p, buffer);
    if (!variable->last_use) return;
    if (instr->area == AREA_STACK) {
        line(out, depth, "KILN_ALIGNED %s %s[%" PRId64 "];", c_type(MAX(buffer->type, TYPE_U8)),
             variable->name, MAX(buffer->cells, 1));
        if (!is_scalar_code(p) && buffer_bytes(buffer) > REGISTER_SIZED)
            line(out, depth, "KILN_IN_MEMORY(%s);", variable->name);
        return;
    }
    /* The same bytes hold cells of other types at other times. */
    const char *type = aliasing_name(p->unit, buffer->type), *own = "";
    if (instr->area == AREA_TASK && p->in_task)
        own = formatted(out->job, " + %" PRId64 " * %s", p->function->task_bytes, use(p, &p->task));
    line(out, depth, "%s *%s = (void *)(%s + %" PRId64 "%s);", type, variable->name, use(p, &p->scratch),
         instr->offset + (instr->area == AREA_TASK ? p->function->shared_bytes : 0), own);
}

static void print_stream(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *to = address_text(p, &instr->address), *from = address_text(p, instr->source);
    if (p->unit->for_tcc) {
        require_text(p->unit, "void kiln_stream(void *, const void *, size_t), kiln_fence(void);\n");
        line(out, depth, "kiln_stream(%s, %s, %" PRId64 ");", to, from,
             instr->count * type_size(instr->type));
        return;
    }
    if (is_scalar_code(p)) {
        line(out, depth, "for (int64_t at__ = 0; at__ < %" PRId64 "; at__++) (%s)[at__] = (%s)[at__];",
             instr->count, to, from);
        return;
    }
    require_runtime(p->unit, RUNTIME_STREAM);
    line(out, depth, "KILN_STREAM(%s, %s, %s, %" PRId64 ");",
         helper_name(p->unit, "stream_line", (Form){TYPE_F32, p->unit->target->vector_bytes / 4}), to, from,
         instr->count * type_size(instr->type));
}

static void print_call(Printer *p, Text *out, const Instr *instr, int depth)
{
    const Function *callee = instr->callee;
    Text types = {out->job}, arguments = {out->job};
    for (int i = 0; i < callee->parameters.count + callee->integers.count; i++) {
        int integer = i - callee->parameters.count;
        put(&types, "%s%s", i ? ", " : "", integer < 0 ? "const void *" : "int64_t");
        put(&arguments, "%s%s", i ? ", " : "",
            integer < 0 ? address_text(p, &instr->pointers[i])
                        : cell_literal(out->job, TYPE_I64, (Bits)instr->integers[integer]));
    }
    require_text(p->unit, formatted(out->job, "void %s(%s);\n", callee->name, text_string(&types)));
    line(out, depth, "%s(%s);", callee->name, text_string(&arguments));
}

static void print_check(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *index = p->values[instr->id].variable.name;
    define(p, out, depth, instr, scalar_operand(p, instr->args[0]));
    /* Most indices are not negative, and cost one comparison. */
    line(out, depth,
         "if (KILN_RARELY((uint64_t)%s >= %" PRId64 ") && (%s >= 0 || (%s += %" PRId64 ") < 0)) {", index,
         instr->count, index, index, instr->count);
    print_fence(p, out, depth + 1, p->streams);
    line(out, depth + 1, "return KILN_BAD_INDEX;");
    line(out, depth, "}");
}

static void print_when(Printer *p, Text *out, const Instr *instr, int depth)
{
    const char *index = scalar_operand(p, instr->args[0]);
    line(out, depth, "if (%s >= %" PRId64 " && %s < %" PRId64 ") {", index, instr->first, index,
         instr->count);
    put(out, "%s", print_block(p, &instr->body, depth + 1));
    line(out, depth, "}");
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
        if (p->values[instr->id].variable.last_use) define(p, out, depth, instr, spell_value(p, instr).text);
        break;
    case INSTR_STORE: line(out, depth, "%s;", store_statement(p, instr)); break;
    case INSTR_PREFETCH:
        if (has_helper(p->unit, "prefetch", any))
            line(out, depth, "%s(%s);", helper_name(p->unit, "prefetch", any),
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

static const char *print_block(Printer *p, const Block *block, int depth)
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
    if (p.context.last_use && !takes_context) line(&opening, 1, "const kiln_context *context = NULL;");
    if (function->shared_bytes || function->task_bytes) PUSH(job, parameters, &p.scratch);
    EACH(buffer, function->parameters) {
        Variable *variable = buffer_variable(&p, *buffer);
        const char *type = given_type(job, *buffer, linkage, buffer == &LAST(function->parameters));
        if (type) {
            Variable given = {type, formatted(job, "%s__given", variable->name), variable->last_use};
            if (given.last_use)
                line(&opening, 1, "%s%s = (%s)%s;", variable->type, variable->name, variable->type,
                     given.name);
            variable = CLONE(job, &given, 1);
        }
        PUSH(job, parameters, variable);
    }
    EACH(integer, function->integers) PUSH(job, parameters, value_variable(&p, *integer));
    EACH(parameter, parameters)
        if (!(*parameter)->last_use) line(&opening, 1, "(void)%s;", (*parameter)->name);

    static const char *const heads[] = {"KILN_NOINLINE static int", "void", "static void"};
    const char *epilogue = linkage == LINKAGE_KERNEL ? "return KILN_OK;" : dialect_of(unit->target)->epilogue;
    put(&unit->functions, "\n%s%s %s(%s)\n{\n%s%s", attributes(&p), heads[linkage], name,
        declarations(&p, parameters), text_string(&opening), body);
    print_fence(&p, &unit->functions, 1, p.streams);
    if (epilogue && linkage != LINKAGE_PACKER) line(&unit->functions, 1, "%s", epilogue);
    put(&unit->functions, "}\n");
    return takes_context;
}
