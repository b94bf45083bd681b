/* Constants, arithmetic, shuffles, loads and stores. Each is the plain LLVM instruction, with no
 * fast-math flag, so LLVM may not contract or reorder them. */
#include "backends/llvm/unit.h"

static Value constant(const Unit *u, Type type, int lanes, const Bits *bits)
{
    /* By way of integers, which keeps a NaN's payload. */
    Type raw = type_of_bits(type);
    Value cells[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) {
        Value cell =
            u->api->ConstInt(value_type(u, raw, 1), type == TYPE_BOOL ? bits[lane] != 0 : bits[lane], false);
        cells[lane] = u->api->ConstBitCast(cell, value_type(u, type, 1));
    }
    return lanes == 1 ? cells[0] : u->api->ConstVector(cells, lanes);
}

Value value_of(const Frame *f, const Instr *instr)
{
    if (instr->kind == INSTR_CONSTANT) return constant(f->unit, instr->type, instr->lanes, instr->bits);
    if (!f->values[instr->id]) fail_internal(f->unit->job, "value %d is used before it is made", instr->id);
    return f->values[instr->id];
}

static Value embedded(Unit *u, const Buffer *buffer)
{
    Value *global = (Value *)map_pointer_slot(u->job, &u->constants, buffer);
    if (!*global) *global = constant_bytes(u, "kiln.constant", buffer->data, (size_t)buffer_bytes(buffer));
    return *global;
}

/* The offset comes last, so that neighbouring cells share all the arithmetic before it. */
Value pointer_to(const Frame *f, const Address *address)
{
    Unit *u = f->unit;
    const Buffer *buffer = address->buffer;
    Value pointer =
        buffer->kind == BUFFER_CONSTANT ? embedded(u, buffer) : map_find_pointer(&f->pointers, buffer);
    if (!pointer) fail_internal(u->job, "a buffer is used before it is declared");
    int64_t size = type_size(buffer->type);
    EACH(term, address->terms) {
        Value bytes = BUILD(u, NSWMul, value_of(f, term->index), index_constant(u, term->stride * size));
        pointer = bytes_past(u, pointer, bytes);
    }
    return address->offset ? bytes_past(u, pointer, index_constant(u, address->offset * size)) : pointer;
}

/* Both operands are vectors; `y` may be NULL. */
static Value shuffled(const Unit *u, Value x, Value y, int lanes, const signed char *picks)
{
    Value mask[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        mask[lane] = picks[lane] == ANY_LANE ? u->api->GetPoison(u->i32) : integer(u, u->i32, picks[lane]);
    return BUILD(u, ShuffleVector, x, y ? y : u->api->GetPoison(u->api->TypeOf(x)),
                 u->api->ConstVector(mask, lanes));
}

/* The first `period` lanes of a vector, over and over. */
static Value repeated(const Unit *u, Value x, int period, int lanes)
{
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) picks[lane] = (signed char)(lane % period);
    return shuffled(u, x, NULL, lanes, picks);
}

Value spell_picks(const Frame *f, const Instr *instr)
{
    const Unit *u = f->unit;
    int width = instr->args[0]->lanes;
    Value x = value_of(f, instr->args[0]), y = instr->args[1] ? value_of(f, instr->args[1]) : NULL;
    if (instr->lanes == 1) {
        int pick = MAX(instr->picks[0], 0);
        Value from = pick < width ? x : y;
        return width == 1 ? from : BUILD(u, ExtractElement, from, index_constant(u, pick % width));
    }
    if (width > 1) return shuffled(u, x, y, instr->lanes, instr->picks);
    Value pair = u->api->GetPoison(value_type(u, instr->type, instr->lanes));
    pair = BUILD(u, InsertElement, pair, x, index_constant(u, 0));
    if (y) pair = BUILD(u, InsertElement, pair, y, index_constant(u, 1));
    return shuffled(u, pair, NULL, instr->lanes, instr->picks);
}

/* `operands` are the load's or store's own, with an alignment before the mask, which LLVM 22 dropped. */
static Value masked(const Unit *u, const char *name, const Instr *instr, Value *operands, int alignment_at)
{
    enum { OPERANDS = 4 };
    Bits active[MAX_LANES];
    for (int lane = 0; lane < instr->lanes; lane++) active[lane] = lane < instr->active;
    operands[alignment_at] = integer(u, u->i32, type_size(instr->type));
    operands[alignment_at + 1] = constant(u, TYPE_BOOL, instr->lanes, active);
    Value function =
        intrinsic(u, name, ITEMS(LLVMTypeRef, value_type(u, instr->type, instr->lanes), u->pointer));
    int count = (int)u->api->CountParams(function);
    for (int i = alignment_at; i < count && count < OPERANDS; i++) operands[i] = operands[i + 1];
    return call(u, function, operands, count);
}

Value spell_load(const Frame *f, const Instr *instr)
{
    const Unit *u = f->unit;
    LLVMTypeRef type = value_type(u, type_in_memory(instr->type), instr->lanes);
    Value pointer = pointer_to(f, &instr->address), zero = u->api->ConstNull(type);
    if (instr->active < instr->lanes)
        return masked(u, "llvm.masked.load", instr, (Value[]){pointer, NULL, NULL, zero}, 1);
    Value cells = load_aligned(u, type, pointer, type_size(instr->type));
    return instr->type == TYPE_BOOL ? BUILD(u, ICmp, LLVMIntNE, cells, zero) : cells;
}

void spell_store(const Frame *f, const Instr *instr)
{
    const Unit *u = f->unit;
    Value pointer = pointer_to(f, &instr->address), cells = value_of(f, instr->args[0]);
    if (instr->type == TYPE_BOOL)
        cells = BUILD(u, Cast, LLVMZExt, cells, value_type(u, TYPE_U8, instr->lanes));
    if (instr->active < instr->lanes)
        masked(u, "llvm.masked.store", instr, (Value[]){cells, pointer, NULL, NULL}, 2);
    else
        store_aligned(u, cells, pointer, type_size(instr->type));
}

static bool is_signed(Type type)
{
    return type > TYPE_U8;
}

static Value compared(const Unit *u, Op op, Type type, Value x, Value y)
{
    static const struct {
        LLVMRealPredicate floats;
        LLVMIntPredicate with_sign, without_sign;
    } predicates[OP_COUNT] = {
        [OP_GREATER_OF] = {LLVMRealOGT, LLVMIntSGT, LLVMIntUGT},
        [OP_LESSER_OF] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        [OP_LT] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        [OP_LE] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
        [OP_EQ] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
        [OP_NE] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
        [OP_UNORDERED] = {LLVMRealUNO},
    };
    if (type_is_float(type)) return BUILD(u, FCmp, predicates[op].floats, x, y);
    return BUILD(u, ICmp, is_signed(type) ? predicates[op].with_sign : predicates[op].without_sign, x, y);
}

static Value converted(const Unit *u, Value x, Type from, Type to, int lanes)
{
    if (from == to) return x;
    if (to == TYPE_BOOL) return compared(u, OP_NE, from, x, u->api->ConstNull(u->api->TypeOf(x)));
    LLVMOpcode cast;
    if (type_is_float(from))
        cast = !type_is_float(to) ? is_signed(to) ? LLVMFPToSI : LLVMFPToUI
               : to > from        ? LLVMFPExt
                                  : LLVMFPTrunc;
    else if (type_is_float(to))
        cast = is_signed(from) ? LLVMSIToFP : LLVMUIToFP;
    else
        cast = to < from ? LLVMTrunc : is_signed(from) ? LLVMSExt : LLVMZExt;
    return BUILD(u, Cast, cast, x, value_type(u, to, lanes));
}

static Value call_on(const Unit *u, const char *name, Value *operands, int count)
{
    return call(u, intrinsic(u, name, ITEMS(LLVMTypeRef, u->api->TypeOf(operands[0]))), operands, count);
}

static Value applied(const Unit *u, const Instr *instr, Value *operands, int lanes)
{
    Type type = instr->args[0]->type;
    bool floats = type_is_float(type);
    Value x = operands[0], y = operands[1];
    switch (instr->op) {
    case OP_ADD: return BUILD(u, BinOp, floats ? LLVMFAdd : LLVMAdd, x, y);
    case OP_SUB: return BUILD(u, BinOp, floats ? LLVMFSub : LLVMSub, x, y);
    case OP_MUL: return BUILD(u, BinOp, floats ? LLVMFMul : LLVMMul, x, y);
    case OP_DIV: return BUILD(u, BinOp, LLVMFDiv, x, y);
    case OP_NEG: return floats ? BUILD(u, FNeg, x) : BUILD(u, Neg, x);
    case OP_ABS:
        if (floats) return call_on(u, "llvm.fabs", operands, 1);
        return is_signed(type)
                   ? call_on(u, "llvm.abs", ITEMS(Value, x, integer(u, value_type(u, TYPE_BOOL, 1), 0)))
                   : x;
    case OP_SQRT: return call_on(u, "llvm.sqrt", operands, 1);
    case OP_FMA:
        if (type == TYPE_F64 && u->needs_own_fma) return call(u, own_fma(u), operands, 3);
        return call_on(u, "llvm.fma", operands, 3);
    case OP_IEEE_MAX: return call_on(u, "llvm.maximum", operands, 2);
    case OP_IEEE_MIN: return call_on(u, "llvm.minimum", operands, 2);
    case OP_GREATER_OF:
    case OP_LESSER_OF: return BUILD(u, Select, compared(u, instr->op, type, x, y), x, y);
    case OP_LT:
    case OP_LE:
    case OP_EQ:
    case OP_NE:
    case OP_UNORDERED: return compared(u, instr->op, type, x, y);
    case OP_AND: return BUILD(u, BinOp, LLVMAnd, x, y);
    case OP_OR: return BUILD(u, BinOp, LLVMOr, x, y);
    case OP_XOR: return BUILD(u, BinOp, LLVMXor, x, y);
    case OP_NOT: return BUILD(u, Not, x);
    case OP_SHIFT_LEFT: return BUILD(u, BinOp, LLVMShl, x, y);
    case OP_SHIFT_RIGHT: return BUILD(u, BinOp, LLVMLShr, x, y);
    case OP_SELECT: return BUILD(u, Select, x, y, operands[2]);
    case OP_CONVERT: return converted(u, x, type, instr->type, lanes);
    case OP_BITCAST:
        return BUILD(u, Cast, LLVMBitCast, x, value_type(u, instr->type, lanes));
        COMPOUND_OPS(OP_CASE) break;
    }
    fail_internal(u->job, "%s reached the LLVM back end", op_name(instr->op));
}

static bool rounds(const Instr *instr)
{
    Op op = instr->op;
    return type_is_float(instr->type) &&
           (op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV || op == OP_SQRT || op == OP_FMA);
}

/* LLVM puts what it likes in lanes whose result nobody reads, and arithmetic on that can raise a flag.
 * It cannot see through this, which costs no instruction. */
static Value kept_whole(const Unit *u, Value x)
{
    return call_on(u, "llvm.arithmetic.fence", &x, 1);
}

/* Arithmetic on a vector narrower than any register runs on copies of it that fill one. A division keeps
 * the harmless operands that its idle lanes were given. */
Value spell_apply(const Frame *f, const Instr *instr)
{
    const Unit *u = f->unit;
    int lanes = instr->lanes;
    if (lanes > 1 && rounds(instr))
        lanes = MAX(lanes, spelling_of(f->source->target)->narrowest_bytes / type_size(instr->type));
    Value operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(instr->op); i++) {
        const Instr *operand = instr->args[i];
        operands[i] = value_of(f, operand);
        if (lanes > instr->lanes) {
            Value doubled = f->doubled[operand->id];
            operands[i] = doubled ? doubled : kept_whole(u, repeated(u, operands[i], instr->lanes, lanes));
        } else if (lanes > 1 && (instr->op == OP_DIV || instr->op == OP_SQRT)) {
            operands[i] = kept_whole(u, operands[i]);
        }
    }
    Value result = applied(u, instr, operands, lanes);
    if (lanes == instr->lanes) return result;
    f->doubled[instr->id] = result;
    return repeated(u, result, instr->lanes, instr->lanes);
}
