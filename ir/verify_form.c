/* The rules of ir/loop.h that hold whatever the indices are: types, lanes, what is visible where, what a
 * parallel loop may hold, and where temporaries lie. One walk, in the order of the text. */
#include "ir/map.h"
#include "ir/verify.h"

#include <assert.h>

enum { MAX_STACK_BYTES = 64 << 10 };

typedef struct Loop {
    const struct Loop *outer;
    int64_t start; /* on the form's clock */
} Loop;

typedef struct {
    const Instr *declaration; /* NULL for a parameter */
    int64_t declared, last_used;
    bool in_task;
    const char *gone; /* why it may no longer be used */
} Lifetime;

typedef struct {
    Job *job;
    const char *name;
    const Function *function;
    bool routine;
    const Instr *instr;    /* the one being checked */
    const Instr **visible; /* by id */
    bool *seen;
    Map lifetimes, callees;
    LIST(Lifetime *) in_scratch;
    const Loop *loop;
    const Instr *parallel; /* the innermost such loop */
    int64_t clock, stack_bytes;
    Proof proof;
} Form;

static void check_function(Form *f);
static void check_block(Form *f, Block block, const Instr *loop);

static void require(const Form *f, bool holds, const char *fault)
{
    if (holds) return;
    if (!f->instr) fail_internal(f->job, "%s: %s", f->name, fault);
    fail_internal(f->job, "%s, at %%%d: %s", f->name, f->instr->id, fault);
}

static void define(Form *f, const Instr *instr)
{
    f->instr = instr;
    require(f, instr->id >= 0 && instr->id < f->function->id_count && !f->seen[instr->id],
            "the id is not unique");
    f->seen[instr->id] = true;
}

static const Instr *use(const Form *f, const Instr *value)
{
    require(f, value && value->id >= 0 && value->id < f->function->id_count && f->visible[value->id] == value,
            "an operand is not visible here");
    return value;
}

static void use_as(const Form *f, const Instr *value, Type type, int lanes)
{
    require(f, use(f, value)->type == type, "an operand has the wrong type");
    require(f, value->lanes == lanes, "an operand has the wrong number of lanes");
}

static void check_lanes(const Form *f, const Instr *instr)
{
    int lanes = instr->lanes;
    require(f, lanes >= 1 && lanes <= MAX_LANES && (lanes & (lanes - 1)) == 0,
            "lanes are not a power of two");
    require(f, lanes == 1 || lanes * type_size(instr->type) <= f->function->target->vector_bytes,
            "the vector does not fit a register");
}

static bool is_shift_count(const Instr *count)
{
    if (count->kind != INSTR_CONSTANT) return false;
    for (int lane = 0; lane < count->lanes; lane++)
        if (count->bits[lane] >= 8 * (Bits)type_size(count->type)) return false;
    return true;
}

static void check_apply(const Form *f, const Instr *instr)
{
    int count = op_operands(instr->op);
    Type from = use(f, instr->args[count - 1])->type;
    for (int i = 0; i < count; i++)
        use_as(f, instr->args[i], instr->op == OP_SELECT && i == 0 ? TYPE_BOOL : from, instr->lanes);
    bool shifts = instr->op == OP_SHIFT_LEFT || instr->op == OP_SHIFT_RIGHT;
    require(f,
            !op_is_compound(instr->op) && op_applies(instr->op, from, instr->type) &&
                (!shifts || is_shift_count(instr->args[1])),
            "the operation is not a primitive on these operands");
}

static void check_shuffle(const Form *f, const Instr *instr)
{
    int lanes = use(f, instr->args[0])->lanes, sources = instr->args[1] ? 2 : 1;
    for (int i = 0; i < sources; i++) use_as(f, instr->args[i], instr->type, lanes);
    for (int lane = 0; lane < instr->lanes; lane++)
        require(f, instr->picks[lane] >= ANY_LANE && instr->picks[lane] < sources * lanes,
                "a shuffle picks a lane that does not exist");
}

static void check_address(Form *f, const Address *address, Type type, bool written)
{
    assert(address->buffer);
    require(f, address->buffer->type == type, "the buffer has another type");
    require(f, !written || !buffer_is_read_only(address->buffer), "an input or a constant is written");
    EACH(term, address->terms) {
        InstrKind kind = use(f, term->index)->kind;
        require(f, kind == INSTR_LOOP || kind == INSTR_CHECK || kind == INSTR_INTEGER,
                "an address uses an index that was not checked");
        require(f, !term->scale || use(f, term->scale)->kind == INSTR_INTEGER, "a scale is not a parameter");
    }
    if (address->buffer->kind == BUFFER_CONSTANT && !f->routine) return;
    Lifetime *lifetime = map_find_pointer(&f->lifetimes, address->buffer);
    require(f, lifetime, "the buffer is neither a parameter nor declared");
    require(f, !lifetime->gone, lifetime->gone);
    if (f->parallel && lifetime->declaration && !lifetime->in_task)
        require(f, lifetime->declaration->area != AREA_TASK, "a task uses the scratch of another");
    lifetime->last_used = f->clock;
}

static void check_access(Form *f, const Instr *instr)
{
    bool store = instr->kind == INSTR_STORE;
    const Target *target = f->function->target;
    bool masks = (store ? target->masked_stores : target->masked_loads) && type_size(instr->type) >= 4;
    require(f, instr->active >= 1 && instr->active <= instr->lanes, "the active lanes do not exist");
    require(f, masks || instr->active == instr->lanes, "the target has no such mask");
    if (store) use_as(f, instr->args[0], instr->type, instr->lanes);
    check_address(f, &instr->address, instr->type, store);
    *(store ? &f->proof.stores : &f->proof.loads) += 1;
}

static int64_t scratch_end(const Instr *declaration)
{
    return declaration->offset + buffer_bytes(declaration->address.buffer);
}

/* Whether the loops open here will come back to a use of an older temporary. */
static bool used_again(const Form *f, const Lifetime *older)
{
    for (const Loop *loop = f->loop; loop && loop->start > older->declared; loop = loop->outer)
        if (older->last_used > loop->start) return true;
    return false;
}

/* A temporary ends the lives of those whose bytes it takes. */
static void take_scratch(Form *f, Lifetime *lifetime, int64_t area_bytes)
{
    const Instr *mine = lifetime->declaration;
    require(f, mine->offset >= 0 && scratch_end(mine) <= area_bytes, "a temporary lies outside the scratch");
    require(f, mine->offset % type_size(mine->address.buffer->type) == 0, "a temporary is not aligned");
    int kept = 0;
    EACH(other, f->in_scratch) {
        const Instr *theirs = (*other)->declaration;
        if (!(*other)->gone && theirs->area == mine->area &&
            MAX(mine->offset, theirs->offset) < MIN(scratch_end(mine), scratch_end(theirs))) {
            (*other)->gone = "live temporaries overlap";
            require(f, !used_again(f, *other), (*other)->gone);
        }
        if (!(*other)->gone) f->in_scratch.at[kept++] = *other;
    }
    f->in_scratch.count = kept;
    PUSH(f->job, f->in_scratch, lifetime);
}

static Lifetime *introduce(Form *f, const Buffer *buffer, const Instr *declaration)
{
    require(f, (buffer->kind == BUFFER_TEMPORARY) == (declaration != NULL), "only temporaries are declared");
    require(f, buffer->cells >= 0 && buffer->cells <= INT64_MAX / 64, "a buffer's size is absurd");
    Lifetime **lifetime = (Lifetime **)map_pointer_slot(f->job, &f->lifetimes, buffer);
    require(f, !*lifetime || (*lifetime)->gone, "a buffer is introduced twice");
    *lifetime = CLONE(f->job, &((Lifetime){declaration, f->clock, f->clock, f->parallel != NULL}), 1);
    return *lifetime;
}

static void check_declaration(Form *f, const Instr *instr)
{
    Lifetime *lifetime = introduce(f, instr->address.buffer, instr);
    f->proof.temporaries++;
    switch (instr->area) {
    case AREA_STACK:
        /* A compiler need not overlay arrays, even of different blocks. */
        f->stack_bytes += round_up(buffer_bytes(instr->address.buffer), LINE_BYTES);
        require(f, f->stack_bytes < MAX_STACK_BYTES, "the stack would pass 64 KiB");
        break;
    case AREA_SHARED:
        require(f, !f->parallel, "every task has its temporary in the same shared scratch");
        take_scratch(f, lifetime, f->function->shared_bytes);
        break;
    case AREA_TASK: take_scratch(f, lifetime, f->function->task_bytes); break;
    }
}

static void check_loop(Form *f, const Instr *instr)
{
    const Instr *outer = f->parallel;
    require(f, instr->type == TYPE_I64 && instr->lanes == 1, "an index is not one i64");
    if (instr->args[0] && use(f, instr->args[0])->type != TYPE_BOOL) use_as(f, instr->args[0], TYPE_I64, 1);
    require(f, instr->args[0] || instr->count >= 0, "a loop's count is negative");
    if (instr->parallel) {
        require(f, !f->routine && !instr->carries.count,
                "a parallel loop carries a value or is in a routine");
        require(f, !outer || (outer->body.count == 1 && outer->body.at[0] == instr),
                "parallel loops nest, but not directly");
        f->proof.parallel_loops += !outer;
        f->parallel = instr;
    }
    EACH(carry, instr->carries) {
        define(f, *carry);
        require(f, (*carry)->kind == INSTR_CARRY, "a loop carries something else");
        use_as(f, (*carry)->args[0], (*carry)->type, (*carry)->lanes);
    }
    EACH(carry, instr->carries) f->visible[(*carry)->id] = *carry;
    Loop loop = {f->loop, f->clock};
    f->loop = &loop;
    f->visible[instr->id] = instr;
    check_block(f, instr->body, instr);
    f->visible[instr->id] = NULL;
    f->loop = loop.outer;
    f->parallel = outer;
}

static void check_call(Form *f, const Instr *instr)
{
    const Function *callee = instr->callee;
    for (int i = 0; i < callee->parameters.count; i++) {
        const Buffer *parameter = callee->parameters.at[i];
        check_address(f, &instr->pointers[i], parameter->type, !buffer_is_read_only(parameter));
    }
    Form **form = (Form **)map_pointer_slot(f->job, &f->callees, callee);
    if (*form) return;
    *form = CLONE(f->job, &((Form){f->job, f->name, callee, true}), 1);
    (*form)->name = formatted(f->job, "%s, in %s", f->name, callee->name);
    check_function(*form);
    f->proof.loads += (*form)->proof.loads;
    f->proof.stores += (*form)->proof.stores;
}

static bool has_value(const Instr *instr)
{
    InstrKind kind = instr->kind;
    return kind == INSTR_CONSTANT || kind == INSTR_APPLY || kind == INSTR_SHUFFLE || kind == INSTR_LOAD ||
           kind == INSTR_CHECK;
}

static void check_instr(Form *f, const Instr *instr)
{
    f->clock++;
    define(f, instr);
    if (has_value(instr)) check_lanes(f, instr);
    if (instr->kind == INSTR_CHECK || instr->kind == INSTR_DECLARE || instr->kind == INSTR_CALL)
        require(f, !f->routine, "a routine checks, declares or calls");
    switch (instr->kind) {
    case INSTR_CONSTANT: require(f, instr->bits, "a constant has no bits"); break;
    case INSTR_INTEGER:
    case INSTR_CARRY: require(f, false, "a parameter or a carried value stands in a block"); break;
    case INSTR_APPLY: check_apply(f, instr); break;
    case INSTR_SHUFFLE: check_shuffle(f, instr); break;
    case INSTR_LOAD:
    case INSTR_STORE: check_access(f, instr); break;
    case INSTR_PREFETCH: check_address(f, &instr->address, instr->address.buffer->type, false); break;
    case INSTR_STREAM:
        require(f, instr->count >= 0, "a stream's count is negative");
        check_address(f, instr->source, instr->type, false);
        check_address(f, &instr->address, instr->type, true);
        f->proof.loads++;
        f->proof.stores++;
        break;
    case INSTR_CHECK:
        use_as(f, instr->args[0], TYPE_I64, 1);
        require(f, instr->type == TYPE_I64 && instr->lanes == 1 && instr->count >= 0, "a check is malformed");
        require(f, !f->parallel, "an index is checked inside a parallel loop");
        f->proof.checks++;
        break;
    case INSTR_DECLARE: check_declaration(f, instr); break;
    case INSTR_LOOP: check_loop(f, instr); break;
    case INSTR_WHEN:
        require(f, use(f, instr->args[0])->kind == INSTR_LOOP, "a condition is not on a loop's index");
        check_block(f, instr->body, NULL);
        break;
    case INSTR_CALL: check_call(f, instr); break;
    }
    if (has_value(instr)) f->visible[instr->id] = instr;
}

/* `loop` is the one whose body it is, if any. */
static void check_block(Form *f, Block block, const Instr *loop)
{
    EACH(instr, block) check_instr(f, *instr);
    for (int i = 0; loop && i < loop->carries.count; i++) {
        const Instr *carry = f->instr = loop->carries.at[i];
        use_as(f, carry->args[1], carry->type, carry->lanes);
    }
    EACH(instr, block) {
        f->visible[(*instr)->id] = NULL;
        EACH(carry, (*instr)->carries) f->visible[(*carry)->id] = NULL;
        if ((*instr)->kind != INSTR_DECLARE) continue;
        Lifetime *lifetime = map_find_pointer(&f->lifetimes, (*instr)->address.buffer);
        lifetime->gone = "a temporary is used after its block";
    }
}

static void check_function(Form *f)
{
    const Function *function = f->function;
    f->visible = NEW_ARRAY(f->job, const Instr *, function->id_count);
    f->seen = NEW_ARRAY(f->job, bool, function->id_count);
    require(f, function->shared_bytes % LINE_BYTES == 0 && function->task_bytes % LINE_BYTES == 0,
            "the scratch is not whole lines");
    require(f, f->routine || !function->integers.count, "only a routine takes integers");
    EACH(parameter, function->parameters) introduce(f, *parameter, NULL);
    EACH(integer, function->integers) {
        define(f, *integer);
        require(f, (*integer)->kind == INSTR_INTEGER, "a parameter is not an integer");
        f->visible[(*integer)->id] = *integer;
    }
    check_block(f, function->body, NULL);
}

Proof verify_form(Job *job, const char *name, const Function *function)
{
    Form form = {job, name, function};
    check_function(&form);
    return form.proof;
}
