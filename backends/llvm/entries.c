/* The functions that the header declares, as backends/interface.h describes them.
 *
 * A kernel can take 3 ns, so the way in is short. Of NAME and NAME_with, the one that suits the kernel
 * does the work and the other calls it. With one target the body stands right there. With several, it
 * jumps through a pointer that the first call sets. */
#include "backends/captures.h"
#include "backends/interface.h"
#include "backends/llvm/unit.h"
#include "runtime/kiln_runtime.h"

#include <string.h>

/* One of the functions that take a kernel's arguments. */
typedef struct {
    Value function;
    Value context;                 /* NULL if it takes none */
    Value *parameters, *arguments; /* with and without the context */
    int count;                     /* of parameters */
} Entry;

static Entry start_entry(const Unit *u, const Kernel *kernel, const char *name, bool with_context,
                         const Target *target, bool exported)
{
    const Signature *signature = &kernel->graph->signature;
    Entry entry = {.count = signature->arguments.count + with_context};
    LLVMTypeRef *types = NEW_ARRAY(u->job, LLVMTypeRef, entry.count);
    for (int i = 0; i < entry.count; i++) {
        const Argument *argument = &signature->arguments.at[MAX(i - with_context, 0)];
        bool by_value = i >= with_context && argument_by_value(argument);
        types[i] = by_value ? value_type(u, type_in_memory(argument->type), 1) : u->pointer;
    }
    entry.function =
        start_function(u, name, u->api->FunctionType(u->i32, types, entry.count, false), target, exported);
    entry.parameters = NEW_ARRAY(u->job, Value, entry.count);
    for (int i = 0; i < entry.count; i++) {
        const char *label = i < with_context ? "context" : signature->arguments.at[i - with_context].name;
        entry.parameters[i] = u->api->GetParam(entry.function, i);
        u->api->SetValueName2(entry.parameters[i], label, strlen(label));
    }
    entry.context = with_context ? entry.parameters[0] : NULL;
    entry.arguments = entry.parameters + with_context;
    return entry;
}

static void return_call(const Unit *u, Value address, Value *arguments, int count)
{
    Value status = call_address(u, u->i32, address, arguments, count);
    u->api->SetTailCall(status, true);
    u->api->BuildRet(u->builder, status);
}

static void return_if(const Unit *u, Value condition, int status)
{
    Branch branch = open_rare_if(u, condition);
    u->api->BuildRet(u->builder, integer(u, u->i32, status));
    close_if(u, &branch);
}

static Value address_of(const Unit *u, Value pointer)
{
    return BUILD(u, Cast, LLVMPtrToInt, pointer, u->i64);
}

static void return_if_overlapping(const Unit *u, Value a, Value a_bytes, Value b, Value b_bytes)
{
    Value last = BUILD(u, BinOp, LLVMSub, a_bytes, index_constant(u, 1));
    Value gap = BUILD(u, BinOp, LLVMAdd, BUILD(u, BinOp, LLVMSub, a, b), last);
    return_if(u, BUILD(u, ICmp, LLVMIntULT, gap, BUILD(u, BinOp, LLVMAdd, last, b_bytes)), KILN_OVERLAP);
}

static Value element(const Unit *u, Value table, Value index)
{
    return BUILD(u, GEP2, u->i64, table, &index, 1);
}

/* Loops over tables, in which those that are written come first and a size of 0 stands for gaps. */
static void refuse_overlap_of_many(const Unit *u, ArgumentSpans spans, const Entry *entry)
{
    Value starts = on_stack(u, u->api->ArrayType2(u->i64, (uint64_t)spans.count));
    int64_t *sizes = NEW_ARRAY(u->job, int64_t, spans.count), written = 0, others = spans.count;
    EACH(span, spans) {
        int64_t at = span->written ? written++ : --others;
        sizes[at] = span->gaps ? 0 : span->bytes;
        u->api->BuildStore(u->builder, address_of(u, entry->arguments[span->argument]),
                           element(u, starts, index_constant(u, at)));
    }
    Value table = constant_bytes(u, "kiln.sizes", sizes, (size_t)spans.count * sizeof *sizes),
          one = index_constant(u, 1);
    Range a = open_range(u, index_constant(u, 0), index_constant(u, written));
    Range b = open_range(u, BUILD(u, NSWAdd, a.index, one), index_constant(u, spans.count));
    Value a_bytes = BUILD(u, Load2, u->i64, element(u, table, a.index));
    Value b_bytes = BUILD(u, Load2, u->i64, element(u, table, b.index));
    Value gaps = BUILD(u, IsNull, lesser_index(u, a_bytes, b_bytes));
    a_bytes = BUILD(u, Select, gaps, one, a_bytes);
    b_bytes = BUILD(u, Select, gaps, one, b_bytes);
    Value start = BUILD(u, Load2, u->i64, element(u, starts, a.index));
    return_if_overlapping(u, start, a_bytes, BUILD(u, Load2, u->i64, element(u, starts, b.index)), b_bytes);
    close_range(u, &b);
    close_range(u, &a);
}

static void refuse_overlap(const Unit *u, const Kernel *kernel, const Entry *entry)
{
    ArgumentSpans spans = argument_spans(u->job, kernel);
    if (has_many_written(spans)) {
        refuse_overlap_of_many(u, spans, entry);
        return;
    }
    OverlapTests tests = overlap_tests(u->job, kernel);
    EACH(test, tests) {
        Value a = address_of(u, entry->arguments[test->a]), b = address_of(u, entry->arguments[test->b]);
        return_if_overlapping(u, a, index_constant(u, test->a_bytes), b, index_constant(u, test->b_bytes));
    }
}

static Value from_libc(const Unit *u, const char *name, LLVMTypeRef result, LLVMTypeRef parameter)
{
    Value known = u->api->GetNamedFunction(u->module, name);
    return known ? known
                 : u->api->AddFunction(u->module, name, u->api->FunctionType(result, &parameter, 1, false));
}

/* Sets the frame's threads, and gives the caller's scratch. */
static Value read_context(Frame *f, Value context)
{
    const Unit *u = f->unit;
    Value one = index_constant(u, 1);
    Branch given = open_if(u, BUILD(u, IsNotNull, context));
    Value threads = BUILD(u, Cast, LLVMSExt, context_field(u, context, CONTEXT_THREADS), u->i64);
    Value forks =
        BUILD(u, BinOp, LLVMAnd, BUILD(u, IsNotNull, context_field(u, context, CONTEXT_PARALLEL_FOR)),
              BUILD(u, ICmp, LLVMIntSGT, threads, one));
    threads = BUILD(u, Select, forks, threads, one);
    Value scratch = context_field(u, context, CONTEXT_SCRATCH);
    close_if(u, &given);
    f->context = context;
    f->threads = merged(u, &given, threads, one);
    return merged(u, &given, scratch, u->api->ConstNull(u->pointer));
}

static Value allocate_scratch(const Frame *f, const Kernel *kernel)
{
    const Unit *u = f->unit;
    /* A size that overflows must not become a small one. */
    uint64_t largest = UINT64_MAX >> (64 - u->api->GetIntTypeWidth(u->size)) >> 1;
    int64_t most_threads =
        ((int64_t)largest - kernel->scratch_bytes) / MAX(kernel->scratch_bytes_per_thread, 1);
    return_if(u, BUILD(u, ICmp, LLVMIntSGT, f->threads, index_constant(u, most_threads)), KILN_NO_MEMORY);
    Value bytes = BUILD(u, NSWMul, f->threads, index_constant(u, kernel->scratch_bytes_per_thread));
    bytes =
        BUILD(u, IntCast2, BUILD(u, NSWAdd, bytes, index_constant(u, kernel->scratch_bytes)), u->size, false);
    Value scratch = call(u, from_libc(u, "malloc", u->pointer, u->size), &bytes, 1);
    return_if(u, BUILD(u, IsNull, scratch), KILN_NO_MEMORY);
    return scratch;
}

static void bind_parameters(Frame *f, const Value *arguments)
{
    const Unit *u = f->unit;
    for (int i = 0; i < f->source->parameters.count; i++) {
        Value pointer = arguments[i];
        if (u->api->TypeOf(pointer) != u->pointer) {
            pointer = on_stack(u, u->api->TypeOf(arguments[i]));
            u->api->BuildStore(u->builder, arguments[i], pointer);
        }
        bind_buffer(f, f->source->parameters.at[i], pointer);
    }
}

static void spell_variant(Unit *u, const Kernel *kernel, const Function *variant, const Entry *entry)
{
    Frame f = frame_for(u, variant);
    bind_parameters(&f, entry->arguments);
    Value scratch = entry->context ? read_context(&f, entry->context) : u->api->ConstNull(u->pointer),
          missing = NULL;
    if (function_uses_scratch(variant) && !u->hosted) {
        return_if(u, BUILD(u, IsNull, scratch), KILN_NO_MEMORY);
    } else if (function_uses_scratch(variant)) {
        Branch branch = open_if(u, missing = BUILD(u, IsNull, scratch));
        Value allocated = allocate_scratch(&f, kernel);
        close_if(u, &branch);
        scratch = merged(u, &branch, allocated, scratch);
    }
    find_scratch(&f, bytes_past(u, scratch, bytes_to_next_line(u, scratch)), index_constant(u, 0));
    Value status = spell_body(&f);
    if (missing) {
        Branch branch = open_if(u, missing);
        call(u, from_libc(u, "free", u->nothing, u->pointer), &scratch, 1);
        close_if(u, &branch);
    }
    u->api->BuildRet(u->builder, status);
}

typedef enum { EAX, EBX, ECX, EDX } Register;

/* One register's worth of what x86's cpuid or xgetbv says, given `eax`, and 0 in ecx. */
static Value ask_processor(const Unit *u, const char *instruction, int eax, Register wanted)
{
    static const char constraints[] = "={eax},={ebx},={ecx},={edx},0,2";
    LLVMTypeRef answer =
        u->api->StructTypeInContext(u->context, ITEMS(LLVMTypeRef, u->i32, u->i32, u->i32, u->i32), false);
    LLVMTypeRef type = u->api->FunctionType(answer, ITEMS(LLVMTypeRef, u->i32, u->i32), false);
    Value code = u->api->GetInlineAsm(type, instruction, strlen(instruction), constraints,
                                      strlen(constraints), true, false, LLVMInlineAsmDialectATT, false);
    Value registers =
        call_address(u, answer, code, ITEMS(Value, integer(u, u->i32, eax), integer(u, u->i32, 0)));
    return BUILD(u, ExtractValue, registers, wanted);
}

static Value has_bits(const Unit *u, Value word, uint32_t bits)
{
    Value wanted = integer(u, u->i32, bits);
    return BUILD(u, ICmp, LLVMIntEQ, BUILD(u, BinOp, LLVMAnd, word, wanted), wanted);
}

/* A function that gives the position of the last of the module's targets that this processor runs. */
static Value spell_best_target(const Unit *u)
{
    enum { OSXSAVE = 1 << 27, LAST_LEAF = 7 };
    Targets targets = u->source->targets;
    Value function = start_function(u, "kiln.best_target", u->api->FunctionType(u->i32, NULL, 0, false),
                                    targets.at[0], false);
    Value leaf_1 = ask_processor(u, "cpuid", 1, ECX), zero = integer(u, u->i32, 0), best = zero;
    Value has_leaf =
        BUILD(u, ICmp, LLVMIntUGE, ask_processor(u, "cpuid", 0, EAX), integer(u, u->i32, LAST_LEAF));
    Branch branch = open_if(u, BUILD(u, BinOp, LLVMAnd, has_leaf, has_bits(u, leaf_1, OSXSAVE)));
    Value leaf_7 = ask_processor(u, "cpuid", LAST_LEAF, EBX), xcr0 = ask_processor(u, "xgetbv", 0, EAX);
    close_if(u, &branch);
    leaf_7 = merged(u, &branch, leaf_7, zero);
    xcr0 = merged(u, &branch, xcr0, zero);
    for (int i = 1; i < targets.count; i++) {
        CpuBits needs = spelling_of(targets.at[i])->needs;
        Value runs = BUILD(u, BinOp, LLVMAnd, has_bits(u, leaf_1, needs.leaf_1_ecx),
                           has_bits(u, leaf_7, needs.leaf_7_ebx));
        runs = BUILD(u, BinOp, LLVMAnd, runs, has_bits(u, xcr0, needs.xcr0));
        best = BUILD(u, Select, runs, integer(u, u->i32, i), best);
    }
    u->api->BuildRet(u->builder, best);
    return function;
}

/* Spells each variant, and gives the pointer to call through. Threads that race to set it agree. */
static Value spell_choice(Unit *u, const Kernel *kernel, bool with_context, Value best_target)
{
    Value variants[TARGET_COUNT] = {0};
    for (int i = 0; i < kernel->variants.count; i++) {
        const Target *target = kernel->variants.at[i]->target;
        Entry entry = start_entry(u, kernel, formatted(u->job, "%s.%s", kernel->symbol, target->name),
                                  with_context, target, false);
        spell_variant(u, kernel, kernel->variants.at[i], &entry);
        variants[i] = entry.function;
    }
    Entry first = start_entry(u, kernel, formatted(u->job, "%s.choose", kernel->symbol), with_context,
                              u->source->targets.at[0], false);
    Value choice = private_global(u, formatted(u->job, "%s.chosen", kernel->symbol), first.function);
    Value best = call(u, best_target, NULL, 0), chosen = variants[0];
    for (int i = 1; i < kernel->variants.count; i++)
        chosen =
            BUILD(u, Select, BUILD(u, ICmp, LLVMIntEQ, best, integer(u, u->i32, i)), variants[i], chosen);
    u->api->SetOrdering(u->api->BuildStore(u->builder, chosen, choice), LLVMAtomicOrderingMonotonic);
    return_call(u, chosen, first.parameters, first.count);
    return choice;
}

/* `best_target` is NULL if the last variant always runs. */
static void spell_kernel(Unit *u, const Kernel *kernel, Value best_target)
{
    const Api *api = u->api;
    bool with_context = false;
    EACH(variant, kernel->variants)
        with_context |= function_uses_scratch(*variant) || captures_of_block(u->job, (*variant)->body).forks;
    const char *names[] = {kernel->symbol, with_context_symbol(u->job, kernel)};
    const Target *target = best_target ? u->source->targets.at[0] : LAST(u->source->targets);
    Value choice = best_target ? spell_choice(u, kernel, with_context, best_target) : NULL;

    Entry worker = start_entry(u, kernel, names[with_context], with_context, target, true);
    if (!u->source->unchecked) refuse_overlap(u, kernel, &worker);
    if (choice) {
        Value chosen = BUILD(u, Load2, u->pointer, choice);
        api->SetOrdering(chosen, LLVMAtomicOrderingMonotonic);
        return_call(u, chosen, worker.parameters, worker.count);
    } else {
        spell_variant(u, kernel, LAST(kernel->variants), &worker);
    }

    /* By a private name, so that the call is direct and no other library's kernel can take it. */
    Value direct = api->AddAlias2(u->module, api->GlobalGetValueType(worker.function), 0, worker.function,
                                  formatted(u->job, "%s.local", kernel->symbol));
    api->SetLinkage(direct, LLVMPrivateLinkage);
    Entry other = start_entry(u, kernel, names[!with_context], !with_context, target, true);
    Value *passed = NEW_ARRAY(u->job, Value, worker.count);
    for (int i = 0; i < worker.count; i++)
        passed[i] = i < with_context ? api->ConstNull(u->pointer) : other.arguments[i - with_context];
    return_call(u, direct, passed, worker.count);
}

static void spell_packer(Unit *u, const Kernel *kernel, const Packer *packer)
{
    LLVMTypeRef type = u->api->FunctionType(u->nothing, ITEMS(LLVMTypeRef, u->pointer, u->pointer), false);
    Value function =
        start_function(u, packer_symbol(u->job, kernel, packer), type, packer->function->target, true);
    Frame f = frame_for(u, packer->function);
    for (int i = 0; i < 2; i++)
        bind_buffer(&f, packer->function->parameters.at[i], u->api->GetParam(function, i));
    spell_body(&f);
    u->api->BuildRetVoid(u->builder);
}

void spell_module(Unit *u)
{
    Targets targets = u->source->targets;
    bool chooses = targets.count > 1 && spelling_of(LAST(targets))->needs.leaf_1_ecx;
    Value best_target = chooses && u->source->kernels.count ? spell_best_target(u) : NULL;
    EACH(kernel, u->source->kernels) {
        spell_kernel(u, kernel, best_target);
        EACH(packer, kernel->packers) spell_packer(u, kernel, packer);
    }
}
