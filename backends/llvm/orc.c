/* The JIT. It compiles the same object as `kiln gen`, for the one target that would be chosen here, and
 * has an LLJIT of its own link it. Releasing that gives back all the memory. */
#include "backends/interface.h"
#include "backends/llvm/library.h"
#include "backends/llvm/llvm.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    Symbol address;
} Named;

/* One block from malloc, with the names after the list. */
typedef struct {
    Loaded loaded;
    LLVMOrcLLJITRef jit;
    int count;
    Named exports[];
} Linked;

typedef struct {
    Text object;
    LIST(Named) exports;
    LLVMOrcLLJITRef jit;
    LLVMErrorRef cause; /* a failed lookup only says which symbols it lacks */
    const Api *api;
    Linked *linked;
} Linking;

static Symbol find(const Loaded *loaded, const char *symbol)
{
    const Linked *linked = (const Linked *)loaded;
    for (int i = 0; i < linked->count; i++)
        if (strcmp(linked->exports[i].name, symbol) == 0) return linked->exports[i].address;
    return NULL;
}

static void release(Loaded *loaded)
{
    const Api *api = enter_llvm();
    api->ConsumeError(api->OrcDisposeLLJIT(((Linked *)loaded)->jit));
    leave_llvm();
    free(loaded);
}

static void keep_cause(void *data, LLVMErrorRef error)
{
    Linking *linking = data;
    if (linking->cause) linking->api->ConsumeError(linking->cause);
    linking->cause = error;
}

static void drop_error(void *api, LLVMErrorRef error)
{
    ((const Api *)api)->ConsumeError(error);
}

/* By address, since the program that loaded libkiln may not have libm among its global symbols. */
static LLVMErrorRef define_imports(const Api *api, LLVMOrcLLJITRef jit)
{
    const Named imports[] = {
        {"malloc", (Symbol)malloc}, {"free", (Symbol)free}, {"fma", (Symbol)fma}, {"fmaf", (Symbol)fmaf}};
    LLVMOrcCSymbolMapPair pairs[COUNT_OF(imports)];
    for (int i = 0; i < COUNT_OF(imports); i++)
        pairs[i] =
            (LLVMOrcCSymbolMapPair){api->OrcLLJITMangleAndIntern(jit, imports[i].name),
                                    {(uintptr_t)imports[i].address, {LLVMJITSymbolGenericFlagsCallable}}};
    return api->OrcJITDylibDefine(api->OrcLLJITGetMainJITDylib(jit),
                                  api->OrcAbsoluteSymbols(pairs, COUNT_OF(pairs)));
}

static Linked *copy_exports(Job *job, const Linking *linking)
{
    size_t bytes = sizeof(Linked);
    EACH(named, linking->exports) bytes += sizeof(Named) + strlen(named->name) + 1;
    Linked *linked = malloc(bytes);
    if (!linked) fail(job, NOWHERE, "out of memory");
    *linked = (Linked){{find, release}, linking->jit};
    char *name = (char *)&linked->exports[linking->exports.count];
    EACH(named, linking->exports) {
        linked->exports[linked->count++] = (Named){name, named->address};
        name = stpcpy(name, named->name) + 1;
    }
    return linked;
}

static void link_object(Job *job, const Api *api, void *data)
{
    static const char failed[] = "LLVM could not load the kernels";
    Linking *linking = data;
    linking->api = api;
    check_llvm_error(job, api, api->OrcCreateLLJIT(&linking->jit, NULL), failed);
    LLVMOrcLLJITRef jit = linking->jit;
    LLVMOrcExecutionSessionRef session = api->OrcLLJITGetExecutionSession(jit);
    api->OrcExecutionSessionSetErrorReporter(session, keep_cause, linking); /* or it prints them */
    check_llvm_error(job, api, define_imports(api, jit), failed);
    LLVMMemoryBufferRef object =
        api->CreateMemoryBufferWithMemoryRange(linking->object.bytes, linking->object.length, "kiln", false);
    check_llvm_error(job, api, api->OrcLLJITAddObjectFile(jit, api->OrcLLJITGetMainJITDylib(jit), object),
                     failed);
    EACH(named, linking->exports) {
        LLVMOrcExecutorAddress address;
        LLVMErrorRef error = api->OrcLLJITLookup(jit, &address, named->name);
        if (error && linking->cause) {
            api->ConsumeError(error);
            error = linking->cause;
            linking->cause = NULL;
        }
        check_llvm_error(job, api, error, failed);
        named->address = (Symbol)address; // NOLINT(performance-no-int-to-ptr)
    }
    api->OrcExecutionSessionSetErrorReporter(session, drop_error, (void *)api);
    linking->linked = copy_exports(job, linking);
}

static void clean_up(Job *job, const Api *api, void *data)
{
    (void)job;
    Linking *linking = data;
    if (linking->jit && !linking->linked) api->ConsumeError(api->OrcDisposeLLJIT(linking->jit));
    api->ConsumeError(linking->cause);
}

static Module for_this_processor(Job *job, const Module *module)
{
    int best = module->targets.count - 1;
    while (best >= 0 && !target_runs_here(module->targets.at[best])) best--;
    if (best < 0) fail(job, NOWHERE, "this processor cannot run %s code", module->targets.at[0]->name);
    Module narrowed = *module;
    narrowed.targets = (Targets){module->targets.at + best, 1};
    narrowed.kernels.at = CLONE(job, module->kernels.at, module->kernels.count);
    EACH(kernel, narrowed.kernels) {
        kernel->variants.at += best;
        kernel->variants.count = 1;
    }
    return narrowed;
}

Loaded *load_through_orc(Job *job, const Module *module)
{
    Module narrowed = for_this_processor(job, module);
    Linking linking = {emit_through_llvm(job, &narrowed, EMIT_OBJECT, NULL)};
    EACH(kernel, module->kernels) {
        PUSH(job, linking.exports, (Named){kernel->symbol});
        PUSH(job, linking.exports, (Named){formatted(job, "%s_with", kernel->symbol)});
        EACH(packer, kernel->packers) PUSH(job, linking.exports, (Named){packer_symbol(job, kernel, packer)});
    }
    with_llvm(job, link_object, clean_up, &linking);
    return &linking.linked->loaded;
}
