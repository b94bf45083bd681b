#include "ir/builder.h"

#include <assert.h>
#include <math.h>
#include <string.h>

struct Scope {
    Scope *outer;
    Instr *owner;
    Block *block;
    bool closed;
};

typedef struct {
    Instr *value;
    const Scope *scope;
} Known;

/* The words that tell one value from another. */
typedef struct {
    uint64_t words[8 + MAX_LANES + 3 * MAX_AXES];
    int count;
} Key;

static void open_scope(Builder *b, Instr *owner, Block *block)
{
    b->scope = CLONE(b->job, &((Scope){b->scope, owner, block}), 1);
    b->epoch++;
}

Builder builder_start(Job *job, const Target *target, Buffers parameters)
{
    Builder b = {job, NEW(job, Function)};
    b.function->target = target;
    b.function->parameters = parameters;
    open_scope(&b, NULL, &b.function->body);
    return b;
}

static Instr *add_to(Builder *b, Block *block, const Instr *model)
{
    Instr *instr = duplicate(b->job, model, 1, sizeof *model);
    instr->id = b->function->id_count++;
    PUSH(b->job, *block, instr);
    return instr;
}

static Instr *append(Builder *b, const Instr *model)
{
    return add_to(b, b->scope->block, model);
}

static void note(Key *key, uint64_t word)
{
    key->words[key->count++] = word;
}

static void describe(const Builder *b, const Instr *model, Key *key)
{
    note(key, model->kind | model->type << 8 | model->op << 16 | (unsigned)model->lanes << 24 |
                  (uint64_t)model->active << 32);
    for (int i = 0; i < MAX_OPERANDS && model->args[i]; i++) note(key, (uintptr_t)model->args[i]);
    for (int i = 0; model->bits && i < model->lanes; i++) note(key, model->bits[i]);
    if (model->kind == INSTR_CHECK) note(key, (uint64_t)model->count);
    if (model->kind == INSTR_SHUFFLE) {
        memcpy(&key->words[key->count], model->picks, MAX_LANES);
        key->count += MAX_LANES / 8;
    }
    if (model->kind != INSTR_LOAD) return;
    if (model->address.terms.count > MAX_AXES) fail_internal(b->job, "an address has too many terms");
    note(key, (uintptr_t)model->address.buffer);
    note(key, buffer_is_read_only(model->address.buffer) ? 0 : (uint64_t)b->epoch);
    note(key, (uint64_t)model->address.offset);
    EACH(term, model->address.terms) {
        note(key, (uintptr_t)term->index);
        note(key, (uint64_t)term->stride);
        note(key, (uintptr_t)term->scale);
    }
}

static Instr *reuse_or_append(Builder *b, const Instr *model)
{
    Key key;
    key.count = 0;
    describe(b, model, &key);
    Known **known = (Known **)map_slot(b->job, &b->values, key.words, (size_t)key.count * sizeof *key.words);
    if (*known && !(*known)->scope->closed) return (*known)->value;
    Instr *value = append(b, model);
    if (value->bits) value->bits = duplicate(b->job, model->bits, (size_t)model->lanes, sizeof(Bits));
    *known = CLONE(b->job, &((Known){value, b->scope}), 1);
    return value;
}

Instr *build_constant(Builder *b, Type type, int lanes, const Bits *bits)
{
    return reuse_or_append(b, &(Instr){INSTR_CONSTANT, .type = type, .lanes = lanes, .bits = bits});
}

Instr *build_splat(Builder *b, Type type, int lanes, Bits bits)
{
    Bits all[MAX_LANES];
    for (int lane = 0; lane < MAX_LANES; lane++) all[lane] = bits;
    return build_constant(b, type, lanes, all);
}

Instr *build_integer(Builder *b)
{
    return add_to(b, &b->function->integers, &(Instr){INSTR_INTEGER, .type = TYPE_I64, .lanes = 1});
}

static Formula cached_formula(Builder *b, Op op, Type operand, Type result)
{
    Formula *formula = &b->formulas[op - OP_MAXIMUM];
    if (op == OP_SATURATE || !formula->count || LAST(*formula).type != result)
        *formula = formula_of(b->job, op, operand, result);
    return *formula;
}

static Instr *follow(Builder *b, const FormulaLine *line, Instr *const *operands, Instr *const *earlier)
{
    if (line->kind == FORMULA_OPERAND) return operands[line->args[0]];
    if (line->kind == FORMULA_CONSTANT) return build_splat(b, line->type, operands[0]->lanes, line->bits);
    Operands args = {earlier[line->args[0]]};
    for (int n = 1; n < op_operands(line->op); n++) args[n] = earlier[line->args[n]];
    return build_apply(b, line->op, line->type, args[0], args[1], args[2]);
}

void build_in_lockstep(Builder *b, Op op, Type type, int count, Operands *operands, Instr **results)
{
    if (!op_is_compound(op)) {
        for (int i = 0; i < count; i++)
            results[i] = build_apply(b, op, type, operands[i][0], operands[i][1], operands[i][2]);
        return;
    }
    Formula formula = cached_formula(b, op, operands[0][0]->type, type);
    Instr **values = NEW_ARRAY(b->job, Instr *, count * formula.count);
    for (int line = 0; line < formula.count; line++)
        for (int i = 0; i < count; i++) {
            Instr **own = values + (size_t)i * (size_t)formula.count;
            results[i] = own[line] = follow(b, &formula.at[line], operands[i], own);
        }
}

Instr *build_apply(Builder *b, Op op, Type type, Instr *x, Instr *y, Instr *z)
{
    assert(x);
    if (op_is_compound(op)) {
        Instr *result = NULL;
        build_in_lockstep(b, op, type, 1, &(Operands){x, y, z}, &result);
        return result;
    }
    /* These two leave `maximum(x, 0)` as one instruction. */
    if (op == OP_UNORDERED && x == y && instr_is_splat(x))
        return build_splat(b, TYPE_BOOL, x->lanes, isnan(bits_to_double(x->type, x->bits[0])) != 0);
    if (op == OP_SELECT && instr_is_splat(x)) return x->bits[0] ? y : z;
    return reuse_or_append(
        b, &(Instr){INSTR_APPLY, .type = type, .lanes = x->lanes, .args = {x, y, z}, .op = op});
}

Instr *build_binary(Builder *b, Op op, Instr *x, Instr *y)
{
    return build_apply(b, op, op_compares(op) ? TYPE_BOOL : x->type, x, y, NULL);
}

Instr *build_bits(Builder *b, Instr *x)
{
    return build_apply(b, OP_BITCAST, type_of_bits(x->type), x, NULL, NULL);
}

static Instr *widened(Builder *b, Instr *x, int lanes)
{
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < MAX_LANES; lane++)
        picks[lane] = (signed char)(lane < x->lanes ? lane : ANY_LANE);
    return build_shuffle(b, x, NULL, lanes, picks);
}

Instr *build_shuffle(Builder *b, Instr *x, Instr *y, int lanes, const signed char *picks)
{
    Instr model = {INSTR_SHUFFLE, .type = x->type, .lanes = lanes};
    bool uses_x = false, uses_y = false;
    for (int lane = 0; lane < lanes; lane++) {
        uses_x |= picks[lane] != ANY_LANE && picks[lane] < x->lanes;
        uses_y |= picks[lane] >= x->lanes;
    }
    assert(y || !uses_y);
    bool both = uses_x && uses_y && x != y;
    int width = both ? MAX(x->lanes, y->lanes) : 0;
    model.args[0] = both ? widened(b, x, width) : uses_y ? y : x;
    model.args[1] = both ? widened(b, y, width) : NULL;
    bool same = !both && lanes == model.args[0]->lanes;
    for (int lane = 0; lane < lanes; lane++) {
        model.picks[lane] =
            (signed char)(picks[lane] >= x->lanes ? picks[lane] - x->lanes + width : picks[lane]);
        same &= model.picks[lane] == lane || model.picks[lane] == ANY_LANE;
    }
    if (same) return model.args[0];
    if (!both && instr_is_splat(model.args[0])) return build_splat(b, x->type, lanes, model.args[0]->bits[0]);
    return reuse_or_append(b, &model);
}

Instr *build_broadcast(Builder *b, Instr *scalar, int lanes)
{
    return build_shuffle(b, scalar, NULL, lanes, (const signed char[MAX_LANES]){0});
}

Instr *build_load(Builder *b, Address address, int lanes, int active)
{
    return reuse_or_append(b, &(Instr){INSTR_LOAD, .type = address.buffer->type, .lanes = lanes,
                                       .active = active, .address = address});
}

void build_store(Builder *b, Address address, Instr *value, int active)
{
    append(b, &(Instr){INSTR_STORE, .type = value->type, .lanes = value->lanes, .args = {value},
                       .active = active, .address = address});
    b->epoch++;
}

void build_stream(Builder *b, Address to, Address from, int64_t count)
{
    append(b, &(Instr){INSTR_STREAM, .type = to.buffer->type, .address = to,
                       .source = CLONE(b->job, &from, 1), .count = count});
    b->epoch++;
}

Instr *build_check(Builder *b, Instr *index, int64_t extent)
{
    return reuse_or_append(
        b, &(Instr){INSTR_CHECK, .type = TYPE_I64, .lanes = 1, .args = {index}, .count = extent});
}

void build_call(Builder *b, const Function *callee, const Address *pointers, const int64_t *integers)
{
    append(b, &(Instr){
                  INSTR_CALL, .callee = callee,
                  .pointers = duplicate(b->job, pointers, (size_t)callee->parameters.count, sizeof *pointers),
                  .integers = duplicate(b->job, integers, (size_t)callee->integers.count, sizeof *integers)});
    b->epoch++;
}

void build_forget(Builder *b)
{
    b->values = (Map){0};
}

Instr *build_loop(Builder *b, int64_t count, Instr *limit)
{
    Instr *loop =
        append(b, &(Instr){INSTR_LOOP, .type = TYPE_I64, .lanes = 1, .args = {limit}, .count = count});
    open_scope(b, loop, &loop->body);
    return loop;
}

Instr *build_when(Builder *b, Instr *loop, int64_t first, int64_t end)
{
    Instr *when = append(b, &(Instr){INSTR_WHEN, .args = {loop}, .first = first, .count = end});
    open_scope(b, when, &when->body);
    return when;
}

void build_end(Builder *b)
{
    b->scope->closed = true;
    b->scope = b->scope->outer;
    b->epoch++;
}

Instr *build_carry(Builder *b, Instr *initial)
{
    return add_to(b, &b->scope->owner->carries,
                  &(Instr){INSTR_CARRY, .type = initial->type, .lanes = initial->lanes, .args = {initial}});
}

Address address_plus(Job *job, Address address, Instr *index, int64_t stride)
{
    if (!index || stride == 0) return address;
    address.terms.capacity = 0; /* so that pushing copies: other addresses share these terms */
    PUSH(job, address.terms, (Term){index, stride});
    return address;
}
