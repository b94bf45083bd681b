/* What the files of the back end share: the LLVM module being built, and the function being filled. */
#ifndef KILN_BACKENDS_LLVM_UNIT_H
#define KILN_BACKENDS_LLVM_UNIT_H

#include "backends/llvm/library.h"
#include "backends/llvm/machine.h"
#include "ir/map.h"
#include "ir/module.h"

typedef LLVMValueRef Value;

typedef struct {
    Job *job;
    const Api *api;
    const Module *source;
    bool hosted, needs_own_fma;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef nothing, pointer, size, i8, i32, i64;
    Map constants; /* from buffers to globals */
} Unit;

/* A kernel's variant, a packer, or the task of a parallel loop. */
typedef struct {
    Unit *unit;
    const Function *source;
    Value *values;               /* by id */
    Value *doubled;              /* by id: the full register behind a value that has hidden lanes, if known */
    Map pointers;                /* from buffers to their first cells */
    Value context, threads;      /* NULL on a single thread */
    Value scratch, task_scratch; /* at multiples of 64 */
    bool streams;                /* so it must fence */
    LLVMBasicBlockRef exit;      /* where a failed check goes */
} Frame;

/* The fields of kiln_context. */
typedef enum { CONTEXT_SCRATCH, CONTEXT_THREADS, CONTEXT_PARALLEL_FOR, CONTEXT_POOL } ContextField;

/* BUILD(u, Add, x, y) appends an instruction. */
#define BUILD(unit, what, ...) ((unit)->api->Build##what((unit)->builder, __VA_ARGS__, ""))

/* A counted array for a call: `ITEMS(Value, x, y)` is two arguments. */
#define ITEMS(T, ...) (T[]){__VA_ARGS__}, COUNT_OF(((T[]){__VA_ARGS__}))

/* unit.c: LLVM's vocabulary, made brief. */

LLVMTypeRef value_type(const Unit *u, Type type, int lanes);
Value integer(const Unit *u, LLVMTypeRef type, int64_t value);
Value index_constant(const Unit *u, int64_t value);
Value lesser_index(const Unit *u, Value a, Value b);
Value bytes_past(const Unit *u, Value pointer, Value bytes);
Value bytes_to_next_line(const Unit *u, Value pointer);
Value load_aligned(const Unit *u, LLVMTypeRef type, Value pointer, int alignment);
Value store_aligned(const Unit *u, Value value, Value pointer, int alignment);
void mark_nontemporal(const Unit *u, Value store);
Value constant_bytes(const Unit *u, const char *name, const void *data, size_t bytes);
Value private_global(const Unit *u, const char *name, Value initial);
Value on_stack(const Unit *u, LLVMTypeRef type);
Value context_field(const Unit *u, Value context, ContextField field);

Value intrinsic(const Unit *u, const char *name, LLVMTypeRef *overloads, int count);
Value call(const Unit *u, Value function, Value *arguments, int count);
/* Calls a function of which LLVM has no declaration, through its address. */
Value call_address(const Unit *u, LLVMTypeRef result, Value address, Value *arguments, int count);
/* Adds a function for the target, and leaves the builder in its first block. */
Value start_function(const Unit *u, const char *name, LLVMTypeRef type, const Target *target, bool exported);

LLVMBasicBlockRef new_block(const Unit *u, const char *name);
/* Continues in the block, which is moved to here. */
void enter_block(const Unit *u, LLVMBasicBlockRef block);

/* What is built between these two runs if the condition holds. */
typedef struct {
    LLVMBasicBlockRef before, inside, after;
} Branch;

Branch open_if(const Unit *u, Value condition);
/* The same, laid out for a condition that hardly ever holds. */
Branch open_rare_if(const Unit *u, Value condition);
void close_if(const Unit *u, Branch *branch);
/* Just after close_if: one value or the other, by the way that was taken. */
Value merged(const Unit *u, const Branch *branch, Value inside, Value otherwise);

/* What is built between open_range and close_range runs for each `index` from `first` up to `end`. */
typedef struct {
    Branch entered;
    LLVMBasicBlockRef head;
    Value index, end;
} Range;

Range open_range(const Unit *u, Value first, Value end);
void close_range(const Unit *u, Range *range);
/* A value that starts as `initial`, and that carry_on changes for the next pass. */
Value carried(const Unit *u, const Range *range, Value initial);
void carry_on(const Unit *u, Value phi, Value next);

/* values.c: instructions that hold no block. */

Value value_of(const Frame *f, const Instr *instr);
Value pointer_to(const Frame *f, const Address *address);
Value spell_apply(const Frame *f, const Instr *instr);
Value spell_picks(const Frame *f, const Instr *instr);
Value spell_load(const Frame *f, const Instr *instr);
void spell_store(const Frame *f, const Instr *instr);

/* fma.c: a function like llvm.fma.f64, made when first asked for. */
Value own_fma(const Unit *u);

/* body.c */

Frame frame_for(Unit *u, const Function *source);
void bind_buffer(Frame *f, const Buffer *buffer, Value pointer);
void find_scratch(Frame *f, Value scratch, Value task);
/* Spells the whole body and gives its status. The frame has its parameters, scratch and threads. */
Value spell_body(Frame *f);

/* entries.c: every function that the header declares. */

void spell_module(Unit *u);

#endif
