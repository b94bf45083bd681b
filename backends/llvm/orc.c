/* The JIT. It compiles the same object as `kiln gen`, for the one target that would be chosen here, and
 * has ORC link it into the process. An LLJIT takes 130 KB, so all modules share one: each has names of
 * its own there, and a tracker that gives its memory back. */
#include "backends/interface.h"
#include "backends/llvm/library.h"
#include "backends/llvm/llvm.h"
#include "backends/loaded.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Only used inside LLVM, so a fork never finds the lock held. Compiling takes no lock. */
static struct {
    pthread_mutex_t lock;
    LLVMOrcLLJITRef jit;
    LLVMErrorRef cause; /* of a failed lookup, which itself only says what symbols it lacks */
    uint64_t modules;
} linker = {PTHREAD_MUTEX_INITIALIZER};

static const char cannot_load[] = "LLVM could not load the kernels";

typedef struct {
    Text object;
    Exports exports, inner; /* as the caller knows them, and as the object does */
    LLVMOrcResourceTrackerRef tracker;
    bool linked;
} Linking;

static void unlink_module(const Api *api, LLVMOrcResourceTrackerRef tracker)
{
    api->ConsumeError(api->OrcResourceTrackerRemove(tracker));
    api->OrcReleaseResourceTracker(tracker);
    LLVMOrcExecutionSessionRef session = api->OrcLLJITGetExecutionSession(linker.jit);
    api->OrcSymbolStringPoolClearDeadEntries(api->OrcExecutionSessionGetSymbolStringPool(session));
}

static void release_module(void *tracker)
{
    const Api *api = enter_llvm();
    pthread_mutex_lock(&linker.lock);
    unlink_module(api, tracker);
    pthread_mutex_unlock(&linker.lock);
    leave_llvm();
}

static void keep_cause(void *api, LLVMErrorRef error)
{
    ((const Api *)api)->ConsumeError(linker.cause);
    linker.cause = error;
}

static void start_linker(Job *job, const Api *api)
{
    check_llvm_error(job, api, api->OrcCreateLLJIT(&linker.jit, NULL), cannot_load);
    /* Or it prints them. */
    api->OrcExecutionSessionSetErrorReporter(api->OrcLLJITGetExecutionSession(linker.jit), keep_cause,
                                             (void *)api);
    /* By address, since the program that loaded libkiln may not have libm among its global symbols. */
    const Export imports[] = {
        {"malloc", (Symbol)malloc}, {"free", (Symbol)free}, {"fma", (Symbol)fma}, {"fmaf", (Symbol)fmaf}};
    LLVMOrcCSymbolMapPair pairs[COUNT_OF(imports)];
    for (int i = 0; i < COUNT_OF(imports); i++)
        pairs[i] =
            (LLVMOrcCSymbolMapPair){api->OrcLLJITMangleAndIntern(linker.jit, imports[i].name),
                                    {(uintptr_t)imports[i].address, {LLVMJITSymbolGenericFlagsCallable}}};
    LLVMOrcMaterializationUnitRef symbols = api->OrcAbsoluteSymbols(pairs, COUNT_OF(pairs));
    check_llvm_error(job, api, api->OrcJITDylibDefine(api->OrcLLJITGetMainJITDylib(linker.jit), symbols),
                     cannot_load);
}

static Symbol look_up(Job *job, const Api *api, const char *name)
{
    LLVMOrcExecutorAddress address;
    LLVMErrorRef error = api->OrcLLJITLookup(linker.jit, &address, name), cause = linker.cause;
    linker.cause = NULL;
    if (cause) api->ConsumeError(error);
    check_llvm_error(job, api, cause ? cause : error, cannot_load);
    return (Symbol)address; // NOLINT(performance-no-int-to-ptr)
}

static void lock_and_link(Job *job, const Api *api, void *data)
{
    Linking *linking = data;
    pthread_mutex_lock(&linker.lock);
    if (!linker.jit) start_linker(job, api);
    linking->tracker = api->OrcJITDylibCreateResourceTracker(api->OrcLLJITGetMainJITDylib(linker.jit));
    LLVMMemoryBufferRef object =
        api->CreateMemoryBufferWithMemoryRange(linking->object.bytes, linking->object.length, "kiln", false);
    check_llvm_error(job, api, api->OrcLLJITAddObjectFileWithRT(linker.jit, linking->tracker, object),
                     cannot_load);
    for (int i = 0; i < linking->exports.count; i++)
        linking->exports.at[i].address = look_up(job, api, linking->inner.at[i].name);
    linking->linked = true;
}

static void unlock(const Api *api, void *data)
{
    const Linking *linking = data;
    if (linking->tracker && !linking->linked) unlink_module(api, linking->tracker);
    pthread_mutex_unlock(&linker.lock);
}

/* With one target, and with names that no other module has. */
static Module for_this_process(Job *job, const Module *module)
{
    int best = module->targets.count - 1;
    while (best >= 0 && !target_runs_here(module->targets.at[best])) best--;
    if (best < 0) fail(job, NOWHERE, "this processor cannot run %s code", module->targets.at[0]->name);
    unsigned long long number = __atomic_fetch_add(&linker.modules, 1, __ATOMIC_RELAXED);
    Module own = *module;
    own.targets = (Targets){module->targets.at + best, 1};
    own.kernels.at = CLONE(job, module->kernels.at, module->kernels.count);
    EACH(kernel, own.kernels) {
        kernel->symbol = formatted(job, "jit%llu_%s", number, kernel->symbol);
        kernel->variants.at += best;
        kernel->variants.count = 1;
    }
    return own;
}

Loaded *load_through_orc(Job *job, const Module *module)
{
    Module own = for_this_process(job, module);
    Linking linking = {emit_through_llvm(job, &own, EMIT_OBJECT, NULL), exports_of(job, module),
                       exports_of(job, &own)};
    with_llvm(job, lock_and_link, unlock, &linking);
    return keep_exports(job, linking.exports, linking.tracker, release_module);
}
