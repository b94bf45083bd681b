/* Blocks and what controls them. A loop is tested at its end and carries its values in phis. A parallel
 * loop becomes a function of its own, which finds what it needs from outside in a closure. */
#include "backends/captures.h"
#include "backends/llvm/unit.h"
#include "runtime/kiln_runtime.h"

static void spell_block(Frame *f, Block block);

Frame frame_for(Unit *u, const Function *source)
{
    return (Frame){u, source, NEW_ARRAY(u->job, Value, source->id_count),
                   NEW_ARRAY(u->job, Value, source->id_count)};
}

void bind_buffer(Frame *f, const Buffer *buffer, Value pointer)
{
    *map_pointer_slot(f->unit->job, &f->pointers, buffer) = pointer;
}

static Value passes_of(const Frame *f, const Instr *loop)
{
    const Unit *u = f->unit;
    const Instr *limit = loop->args[0];
    if (!limit || limit->type != TYPE_BOOL)
        return limit ? value_of(f, limit) : index_constant(u, loop->count);
    Value bits = BUILD(u, Cast, LLVMBitCast, value_of(f, limit),
                       u->api->IntTypeInContext(u->context, (unsigned)limit->lanes));
    return BUILD(u, Cast, LLVMZExt, BUILD(u, IsNotNull, bits), u->i64);
}

static void spell_loop(Frame *f, const Instr *loop)
{
    const Unit *u = f->unit;
    Range range = open_range(u, index_constant(u, 0), passes_of(f, loop));
    f->values[loop->id] = range.index;
    EACH(carry, loop->carries) f->values[(*carry)->id] = carried(u, &range, value_of(f, (*carry)->args[0]));
    spell_block(f, loop->body);
    /* One carry may pass to another, so all are read before any takes its last value. */
    Value *next = NEW_ARRAY(u->job, Value, loop->carries.count);
    for (int i = 0; i < loop->carries.count; i++) {
        next[i] = value_of(f, loop->carries.at[i]->args[1]);
        carry_on(u, f->values[loop->carries.at[i]->id], next[i]);
    }
    close_range(u, &range);
    for (int i = 0; i < loop->carries.count; i++) {
        const Instr *carry = loop->carries.at[i];
        f->values[carry->id] = merged(u, &range.entered, next[i], value_of(f, carry->args[0]));
    }
}

static void spell_when(Frame *f, const Instr *when)
{
    const Unit *u = f->unit;
    Value past_first = BUILD(u, BinOp, LLVMSub, value_of(f, when->args[0]), index_constant(u, when->first));
    Branch branch = open_if(
        u, BUILD(u, ICmp, LLVMIntULT, past_first, index_constant(u, MAX(when->count - when->first, 0))));
    spell_block(f, when->body);
    close_if(u, &branch);
}

static Value spell_check(Frame *f, const Instr *check)
{
    const Unit *u = f->unit;
    Value index = value_of(f, check->args[0]), extent = index_constant(u, check->count);
    /* Most indices are not negative, and cost one comparison. */
    Branch unusual = open_rare_if(u, BUILD(u, ICmp, LLVMIntUGE, index, extent));
    Value from_end = BUILD(u, BinOp, LLVMAdd, index, extent);
    Branch outside = open_rare_if(u, BUILD(u, ICmp, LLVMIntUGE, from_end, extent));
    u->api->BuildBr(u->builder, f->exit);
    close_if(u, &outside);
    close_if(u, &unusual);
    return merged(u, &unusual, from_end, index);
}

/* Marks an array's life, so that those of different blocks share their stack. */
static void mark_life(const Unit *u, const char *marker, Value array)
{
    Value function = intrinsic(u, marker, ITEMS(LLVMTypeRef, u->pointer));
    Value operands[] = {index_constant(u, -1), array}; /* LLVM 22 takes no size */
    int count = (int)u->api->CountParams(function);
    call(u, function, operands + COUNT_OF(operands) - count, count);
}

static Value spell_declare(const Frame *f, const Instr *declare)
{
    const Unit *u = f->unit;
    if (declare->area != AREA_STACK)
        return bytes_past(u, declare->area == AREA_SHARED ? f->scratch : f->task_scratch,
                          index_constant(u, declare->offset));
    Value array = on_stack(u, u->api->ArrayType2(u->i8, (uint64_t)buffer_bytes(declare->address.buffer)));
    u->api->SetAlignment(array, declare->address.buffer->starts_page ? PAGE_BYTES : LINE_BYTES);
    mark_life(u, "llvm.lifetime.start", array);
    return array;
}

static void spell_prefetch(const Frame *f, const Instr *prefetch)
{
    enum { TO_READ = 0, INTO_EVERY_CACHE = 3, DATA = 1 };
    const Unit *u = f->unit;
    call(u, intrinsic(u, "llvm.prefetch", ITEMS(LLVMTypeRef, u->pointer)),
         ITEMS(Value, pointer_to(f, &prefetch->address), integer(u, u->i32, TO_READ),
               integer(u, u->i32, INTO_EVERY_CACHE), integer(u, u->i32, DATA)));
}

/* Copies from `done` cells on, in `pieces` pieces of `cells` each, and gives how many cells are done then.
 * Pieces of more than a cell are whole lines, which go past the caches. */
static Value copy_pieces(const Frame *f, const Instr *stream, Value done, Value pieces, int cells)
{
    const Unit *u = f->unit;
    int size = type_size(stream->type), step = cells == 1 ? size : f->source->target->vector_bytes;
    LLVMTypeRef type =
        cells == 1 ? u->api->IntTypeInContext(u->context, 8 * size) : value_type(u, TYPE_F32, step / 4);
    Value from = pointer_to(f, stream->source), to = pointer_to(f, &stream->address);
    Range range = open_range(u, index_constant(u, 0), pieces);
    Value cell = BUILD(u, NSWAdd, done, BUILD(u, NSWMul, range.index, index_constant(u, cells)));
    for (int byte = 0; byte < cells * size; byte += step) {
        Value at = BUILD(u, NSWAdd, BUILD(u, NSWMul, cell, index_constant(u, size)), index_constant(u, byte));
        Value store = store_aligned(u, load_aligned(u, type, bytes_past(u, from, at), size),
                                    bytes_past(u, to, at), step);
        if (cells > 1) mark_nontemporal(u, store);
    }
    close_range(u, &range);
    return BUILD(u, NSWAdd, done, BUILD(u, NSWMul, pieces, index_constant(u, cells)));
}

static void spell_stream(const Frame *f, const Instr *stream)
{
    const Unit *u = f->unit;
    int size = type_size(stream->type), line = LINE_BYTES / size;
    Value count = index_constant(u, stream->count), done = index_constant(u, 0);
    if (f->source->target->streaming_stores) {
        Value head = BUILD(u, BinOp, LLVMLShr, bytes_to_next_line(u, pointer_to(f, &stream->address)),
                           index_constant(u, __builtin_ctz(size)));
        done = copy_pieces(f, stream, done, lesser_index(u, head, count), 1);
        Value lines =
            BUILD(u, BinOp, LLVMUDiv, BUILD(u, BinOp, LLVMSub, count, done), index_constant(u, line));
        done = copy_pieces(f, stream, done, lines, line);
    }
    copy_pieces(f, stream, done, BUILD(u, BinOp, LLVMSub, count, done), 1);
}

static void fence_streams(const Frame *f)
{
    const char *fence = spelling_of(f->source->target)->store_fence;
    if (f->streams && fence) call(f->unit, intrinsic(f->unit, fence, NULL, 0), NULL, 0);
}

/* The first fields of every closure. The captured values follow, then the buffers. */
enum { CLOSURE_TASKS, CLOSURE_SCRATCH, CLOSURE_CAPTURES };

static Value passes_of_nest(const Frame *f, Block nest)
{
    const Unit *u = f->unit;
    Value all = index_constant(u, 1), none = index_constant(u, 0);
    EACH(loop, nest) {
        Value passes = passes_of(f, *loop);
        all = BUILD(u, NSWMul, all, BUILD(u, Select, BUILD(u, ICmp, LLVMIntSGT, passes, none), passes, none));
    }
    return all;
}

static void spell_share(Frame *f, Block nest, Value task, Value tasks)
{
    const Unit *u = f->unit;
    Value all = passes_of_nest(f, nest), next_task = BUILD(u, NSWAdd, task, index_constant(u, 1));
    Value first = BUILD(u, BinOp, LLVMUDiv, BUILD(u, NSWMul, task, all), tasks);
    Range range = open_range(u, first, BUILD(u, BinOp, LLVMUDiv, BUILD(u, NSWMul, next_task, all), tasks));
    Value pass = range.index;
    for (int level = nest.count - 1; level > 0; level--) {
        Value passes = passes_of(f, nest.at[level]);
        f->values[nest.at[level]->id] = BUILD(u, BinOp, LLVMURem, pass, passes);
        pass = BUILD(u, BinOp, LLVMUDiv, pass, passes);
    }
    f->values[nest.at[0]->id] = pass;
    spell_block(f, LAST(nest)->body);
    close_range(u, &range);
}

static Value spell_task(const Frame *outer, Block nest, const Captures *captures, LLVMTypeRef layout)
{
    Unit *u = outer->unit;
    const Api *api = u->api;
    LLVMBasicBlockRef caller = api->GetInsertBlock(u->builder);
    size_t length;
    const char *name =
        formatted(u->job, "%s.task", api->GetValueName2(api->GetBasicBlockParent(caller), &length));
    LLVMTypeRef type = api->FunctionType(u->nothing, ITEMS(LLVMTypeRef, u->pointer, u->size), false);
    Value function = start_function(u, name, type, outer->source->target, false);

    /* Nothing made in here is visible to the caller, so the tables of values can be shared. */
    Frame f = {u, outer->source, outer->values, outer->doubled, .streams = captures->streams};
    Value closure = BUILD(u, Load2, layout, api->GetParam(function, 0));
    unsigned field = CLOSURE_CAPTURES;
    EACH(value, captures->values) {
        f.values[(*value)->id] = BUILD(u, ExtractValue, closure, field++);
        f.doubled[(*value)->id] = NULL;
    }
    EACH(buffer, captures->buffers) bind_buffer(&f, *buffer, BUILD(u, ExtractValue, closure, field++));
    Value task = BUILD(u, IntCast2, api->GetParam(function, 1), u->i64, false);
    find_scratch(&f, BUILD(u, ExtractValue, closure, CLOSURE_SCRATCH), task);

    spell_share(&f, nest, task, BUILD(u, ExtractValue, closure, CLOSURE_TASKS));
    fence_streams(&f);
    api->BuildRetVoid(u->builder);
    api->PositionBuilderAtEnd(u->builder, caller);
    return function;
}

static void spell_parallel(Frame *f, Instr *loop)
{
    const Unit *u = f->unit;
    Block nest = parallel_nest(u->job, loop);
    Captures captures = captures_of(u->job, loop);
    Value one = index_constant(u, 1), tasks = lesser_index(u, f->threads, passes_of_nest(f, nest));
    Value several = BUILD(u, ICmp, LLVMIntSGT, tasks, one);

    LIST(Value) fields = {0};
    PUSH(u->job, fields, BUILD(u, Select, several, tasks, one));
    PUSH(u->job, fields, f->scratch);
    EACH(value, captures.values) PUSH(u->job, fields, value_of(f, *value));
    EACH(buffer, captures.buffers) PUSH(u->job, fields, map_find_pointer(&f->pointers, *buffer));
    LLVMTypeRef *types = NEW_ARRAY(u->job, LLVMTypeRef, fields.count);
    for (int i = 0; i < fields.count; i++) types[i] = u->api->TypeOf(fields.at[i]);
    LLVMTypeRef layout = u->api->StructTypeInContext(u->context, types, fields.count, false);
    Value closure = on_stack(u, layout);
    for (int i = 0; i < fields.count; i++)
        u->api->BuildStore(u->builder, fields.at[i], BUILD(u, StructGEP2, layout, closure, i));

    Value task = spell_task(f, nest, &captures, layout);
    for (int i = 0; i < captures.values.count; i++)
        f->values[captures.values.at[i]->id] = fields.at[CLOSURE_CAPTURES + i];

    Branch branch = open_if(u, several);
    fence_streams(f);
    call_address(u, u->nothing, context_field(u, f->context, CONTEXT_PARALLEL_FOR),
                 ITEMS(Value, context_field(u, f->context, CONTEXT_POOL), task, closure,
                       BUILD(u, IntCast2, tasks, u->size, false)));
    close_if(u, &branch);
    branch = open_if(u, BUILD(u, Not, several));
    call(u, task, ITEMS(Value, closure, integer(u, u->size, 0)));
    close_if(u, &branch);
}

static void spell_instr(Frame *f, Instr *instr)
{
    Value *value = &f->values[instr->id];
    switch (instr->kind) {
    case INSTR_CONSTANT: /* made where it is used */
    case INSTR_CARRY: break;
    case INSTR_APPLY: *value = spell_apply(f, instr); break;
    case INSTR_SHUFFLE: *value = spell_picks(f, instr); break;
    case INSTR_LOAD: *value = spell_load(f, instr); break;
    case INSTR_STORE: spell_store(f, instr); break;
    case INSTR_PREFETCH: spell_prefetch(f, instr); break;
    case INSTR_STREAM: spell_stream(f, instr); break;
    case INSTR_CHECK: *value = spell_check(f, instr); break;
    case INSTR_DECLARE: bind_buffer(f, instr->address.buffer, *value = spell_declare(f, instr)); break;
    case INSTR_LOOP: instr->parallel && f->threads ? spell_parallel(f, instr) : spell_loop(f, instr); break;
    case INSTR_WHEN: spell_when(f, instr); break;
    case INSTR_INTEGER:
    case INSTR_CALL: fail_internal(f->unit->job, "a routine reached the LLVM back end");
    }
}

static void spell_block(Frame *f, Block block)
{
    EACH(instr, block) spell_instr(f, *instr);
    EACH(instr, block) {
        if ((*instr)->kind == INSTR_DECLARE && (*instr)->area == AREA_STACK)
            mark_life(f->unit, "llvm.lifetime.end", f->values[(*instr)->id]);
    }
}

void find_scratch(Frame *f, Value scratch, Value task)
{
    const Unit *u = f->unit;
    Value before = BUILD(u, NSWMul, task, index_constant(u, f->source->task_bytes));
    f->scratch = scratch;
    f->task_scratch =
        bytes_past(u, scratch, BUILD(u, NSWAdd, before, index_constant(u, f->source->shared_bytes)));
}

Value spell_body(Frame *f)
{
    const Unit *u = f->unit;
    Branch failure = {.inside = new_block(u, "bad_index"), .after = new_block(u, "done")};
    f->exit = failure.inside;
    f->streams = captures_of_block(u->job, f->source->body).streams;
    spell_block(f, f->source->body);
    failure.before = u->api->GetInsertBlock(u->builder);
    u->api->BuildBr(u->builder, failure.after);
    enter_block(u, failure.inside);
    close_if(u, &failure);
    Value status = merged(u, &failure, integer(u, u->i32, KILN_BAD_INDEX), integer(u, u->i32, KILN_OK));
    fence_streams(f);
    return status;
}
