/* Types, calls, functions, branches and loops, in fewer words than LLVM's C API takes. */
#include "backends/llvm/unit.h"

#include <string.h>

LLVMTypeRef value_type(const Unit *u, Type type, int lanes)
{
    LLVMTypeRef cell =
        type == TYPE_F32 ? u->api->FloatTypeInContext(u->context)
        : type == TYPE_F64
            ? u->api->DoubleTypeInContext(u->context)
            : u->api->IntTypeInContext(u->context, type == TYPE_BOOL ? 1 : 8 * type_size(type));
    return lanes == 1 ? cell : u->api->VectorType(cell, lanes);
}

Value integer(const Unit *u, LLVMTypeRef type, int64_t value)
{
    return u->api->ConstInt(type, (uint64_t)value, value < 0);
}

Value index_constant(const Unit *u, int64_t value)
{
    return integer(u, u->i64, value);
}

Value lesser_index(const Unit *u, Value a, Value b)
{
    return BUILD(u, Select, BUILD(u, ICmp, LLVMIntSLT, a, b), a, b);
}

Value bytes_past(const Unit *u, Value pointer, Value bytes)
{
    return BUILD(u, GEP2, u->i8, pointer, &bytes, 1);
}

Value bytes_to_next_line(const Unit *u, Value pointer)
{
    Value address = BUILD(u, Cast, LLVMPtrToInt, pointer, u->i64);
    return BUILD(u, BinOp, LLVMAnd, BUILD(u, Neg, address), index_constant(u, LINE_BYTES - 1));
}

Value load_aligned(const Unit *u, LLVMTypeRef type, Value pointer, int alignment)
{
    Value load = BUILD(u, Load2, type, pointer);
    u->api->SetAlignment(load, alignment);
    return load;
}

Value store_aligned(const Unit *u, Value value, Value pointer, int alignment)
{
    Value store = u->api->BuildStore(u->builder, value, pointer);
    u->api->SetAlignment(store, alignment);
    return store;
}

static void annotate(const Unit *u, Value instruction, const char *kind, Value *operands, int count)
{
    u->api->SetMetadata(instruction, u->api->GetMDKindIDInContext(u->context, kind, strlen(kind)),
                        u->api->MDNodeInContext(u->context, operands, count));
}

void mark_nontemporal(const Unit *u, Value store)
{
    annotate(u, store, "nontemporal", ITEMS(Value, integer(u, u->i32, 1)));
}

Value private_global(const Unit *u, const char *name, Value initial)
{
    Value global = u->api->AddGlobal(u->module, u->api->TypeOf(initial), name);
    u->api->SetInitializer(global, initial);
    u->api->SetLinkage(global, LLVMPrivateLinkage);
    return global;
}

Value constant_bytes(const Unit *u, const char *name, const void *data, size_t bytes)
{
    Value global = private_global(u, name, u->api->ConstStringInContext2(u->context, data, bytes, true));
    u->api->SetGlobalConstant(global, true);
    u->api->SetAlignment(global, LINE_BYTES);
    return global;
}

/* Only what a function's first block allocates is part of its fixed frame. */
Value on_stack(const Unit *u, LLVMTypeRef type)
{
    const Api *api = u->api;
    LLVMBasicBlockRef here = api->GetInsertBlock(u->builder);
    LLVMBasicBlockRef first = api->GetEntryBasicBlock(api->GetBasicBlockParent(here));
    api->PositionBuilder(u->builder, first, api->GetFirstInstruction(first));
    Value cell = BUILD(u, Alloca, type);
    api->PositionBuilderAtEnd(u->builder, here);
    return cell;
}

Value context_field(const Unit *u, Value context, ContextField field)
{
    LLVMTypeRef fields[] = {u->pointer, u->i32, u->pointer, u->pointer};
    LLVMTypeRef layout = u->api->StructTypeInContext(u->context, fields, COUNT_OF(fields), false);
    return BUILD(u, Load2, fields[field], BUILD(u, StructGEP2, layout, context, field));
}

Value intrinsic(const Unit *u, const char *name, LLVMTypeRef *overloads, int count)
{
    unsigned id = u->api->LookupIntrinsicID(name, strlen(name));
    if (!id) fail_internal(u->job, "LLVM has no %s", name);
    return u->api->GetIntrinsicDeclaration(u->module, id, overloads, count);
}

Value call(const Unit *u, Value function, Value *arguments, int count)
{
    return BUILD(u, Call2, u->api->GlobalGetValueType(function), function, arguments, count);
}

Value call_address(const Unit *u, LLVMTypeRef result, Value address, Value *arguments, int count)
{
    LLVMTypeRef *types = NEW_ARRAY(u->job, LLVMTypeRef, count);
    for (int i = 0; i < count; i++) types[i] = u->api->TypeOf(arguments[i]);
    return BUILD(u, Call2, u->api->FunctionType(result, types, count, false), address, arguments, count);
}

static void add_attribute(const Unit *u, Value function, const char *name, uint64_t value)
{
    unsigned kind = u->api->GetEnumAttributeKindForName(name, strlen(name));
    u->api->AddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                u->api->CreateEnumAttribute(u->context, kind, value));
}

Value start_function(const Unit *u, const char *name, LLVMTypeRef type, const Target *target, bool exported)
{
    enum { ASYNCHRONOUS_TABLES = 2 };
    const Api *api = u->api;
    const Spelling *spelling = spelling_of(target);
    Value function = api->AddFunction(u->module, name, type);
    if (!exported) api->SetLinkage(function, LLVMInternalLinkage);
    add_attribute(u, function, "nounwind", 0);
    /* For debuggers and profilers. In firmware they would pull in the unwinder. */
    if (u->hosted) add_attribute(u, function, "uwtable", ASYNCHRONOUS_TABLES);
    if (spelling->features)
        api->AddTargetDependentFunctionAttr(function, "target-features", spelling->features);
    if (spelling->tuning) api->AddTargetDependentFunctionAttr(function, "tune-cpu", spelling->tuning);
    api->PositionBuilderAtEnd(u->builder, api->AppendBasicBlockInContext(u->context, function, "entry"));
    return function;
}

LLVMBasicBlockRef new_block(const Unit *u, const char *name)
{
    Value function = u->api->GetBasicBlockParent(u->api->GetInsertBlock(u->builder));
    return u->api->AppendBasicBlockInContext(u->context, function, name);
}

void enter_block(const Unit *u, LLVMBasicBlockRef block)
{
    u->api->MoveBasicBlockAfter(block, u->api->GetInsertBlock(u->builder));
    u->api->PositionBuilderAtEnd(u->builder, block);
}

Branch open_if(const Unit *u, Value condition)
{
    Branch branch = {u->api->GetInsertBlock(u->builder), new_block(u, "then"), new_block(u, "after")};
    u->api->BuildCondBr(u->builder, condition, branch.inside, branch.after);
    enter_block(u, branch.inside);
    return branch;
}

Branch open_rare_if(const Unit *u, Value condition)
{
    static const char weights[] = "branch_weights";
    Branch branch = open_if(u, condition);
    annotate(u, u->api->GetBasicBlockTerminator(branch.before), "prof",
             ITEMS(Value, u->api->MDStringInContext(u->context, weights, strlen(weights)),
                   integer(u, u->i32, 1), integer(u, u->i32, 1 << 20)));
    return branch;
}

void close_if(const Unit *u, Branch *branch)
{
    branch->inside = u->api->GetInsertBlock(u->builder);
    if (!u->api->GetBasicBlockTerminator(branch->inside)) u->api->BuildBr(u->builder, branch->after);
    enter_block(u, branch->after);
}

Value merged(const Unit *u, const Branch *branch, Value inside, Value otherwise)
{
    Value phi = BUILD(u, Phi, u->api->TypeOf(inside));
    u->api->AddIncoming(phi, (Value[]){inside, otherwise},
                        ITEMS(LLVMBasicBlockRef, branch->inside, branch->before));
    return phi;
}

Value carried(const Unit *u, const Range *range, Value initial)
{
    Value phi = BUILD(u, Phi, u->api->TypeOf(initial));
    u->api->AddIncoming(phi, &initial, ITEMS(LLVMBasicBlockRef, range->entered.before));
    return phi;
}

void carry_on(const Unit *u, Value phi, Value next)
{
    u->api->AddIncoming(phi, &next, ITEMS(LLVMBasicBlockRef, u->api->GetInsertBlock(u->builder)));
}

Range open_range(const Unit *u, Value first, Value end)
{
    Range range = {open_if(u, BUILD(u, ICmp, LLVMIntSLT, first, end)), .end = end};
    range.head = range.entered.inside;
    range.index = carried(u, &range, first);
    return range;
}

void close_range(const Unit *u, Range *range)
{
    Value next = BUILD(u, NSWAdd, range->index, index_constant(u, 1));
    carry_on(u, range->index, next);
    u->api->BuildCondBr(u->builder, BUILD(u, ICmp, LLVMIntNE, next, range->end), range->head,
                        range->entered.after);
    close_if(u, &range->entered);
}
