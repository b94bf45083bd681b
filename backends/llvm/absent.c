/* Stands in for the back end when kiln is built without LLVM's headers. */
#include "backends/llvm/llvm.h"

static _Noreturn void refuse(Job *job)
{
    fail(job, NOWHERE,
         "this kiln was built without LLVM: install LLVM 19 or later with its headers (llvm-19-dev on Debian "
         "and Ubuntu), then build kiln again");
}

Text emit_through_llvm(Job *job, const Module *module, Emission emission, const char *triple)
{
    (void)module, (void)emission, (void)triple;
    refuse(job);
}

Loaded *load_through_orc(Job *job, const Module *module)
{
    (void)module;
    refuse(job);
}

const char *targets_of_triple(Job *job, const char *triple)
{
    (void)triple;
    refuse(job);
}

bool llvm_is_available(void)
{
    return false;
}
