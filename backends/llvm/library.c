/* Finds libLLVM and the functions that kiln calls. The library belongs to the process and is never
 * unloaded, so its table is static: filled once, and only read after that. */
#include "backends/llvm/library.h"

#include "backends/llvm/llvm.h"
#include "backends/llvm/machine.h"

#include <dlfcn.h>
#include <llvm/Config/llvm-config.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED(x) #x
#define TEXT_OF(x) QUOTED(x)
#define MAJOR TEXT_OF(LLVM_VERSION_MAJOR)
#define SONAME "libLLVM.so." MAJOR "." TEXT_OF(LLVM_VERSION_MINOR)

enum { MESSAGE_BYTES = 512 };

static struct {
    pthread_once_t guarded, loaded;
    pthread_rwlock_t users;
    Api api;
    char problem[MESSAGE_BYTES]; /* empty if `api` is whole */
} process = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};

static void reset_users(void)
{
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    /* Or busy threads could hold off a fork for ever. */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&process.users, &attributes);
    pthread_rwlockattr_destroy(&attributes);
}

static void wait_for_users(void)
{
    pthread_rwlock_wrlock(&process.users);
}

static void guard_fork(void)
{
    reset_users();
    pthread_atfork(wait_for_users, leave_llvm, reset_users);
}

static void *noting_failure(void *found)
{
    if (!found && !*process.problem) snprintf(process.problem, sizeof process.problem, "%s", dlerror());
    return found;
}

static void *open_library(void)
{
    const char *chosen = secure_getenv("KILN_LIBLLVM");
    if (chosen && *chosen) return dlopen(chosen, RTLD_LAZY);
    void *library = dlopen(KILN_LLVM_FOLDER "/" SONAME, RTLD_LAZY);
    return library ? library : dlopen(SONAME, RTLD_LAZY);
}

/* Registering is not safe beside a compilation, so it is all done now. A code generator that this
 * LLVM lacks is reported when a triple asks for it. */
static void register_code_generators(void *library)
{
    static const char *const parts[] = {"TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"};
    for (int family = 0; code_generator_name(family); family++) {
        for (int part = 0; part < COUNT_OF(parts); part++) {
            char name[64];
            snprintf(name, sizeof name, "LLVMInitialize%s%s", code_generator_name(family), parts[part]);
            Symbol initialize = (Symbol)dlsym(library, name);
            if (initialize) initialize();
        }
    }
}

static void load(void)
{
    void *library = noting_failure(open_library());
    if (!library) return;
#define LLVM_FIND(name) \
    process.api.name = (__typeof__(process.api.name))noting_failure(dlsym(library, "LLVM" #name));
    LLVM_FUNCTIONS(LLVM_FIND)
    if (!*process.problem) register_code_generators(library);
}

const Api *enter_llvm(void)
{
    pthread_once(&process.guarded, guard_fork);
    pthread_rwlock_rdlock(&process.users);
    pthread_once(&process.loaded, load);
    if (!*process.problem) return &process.api;
    leave_llvm();
    return NULL;
}

void leave_llvm(void)
{
    pthread_rwlock_unlock(&process.users);
}

bool llvm_is_available(void)
{
    if (!enter_llvm()) return false;
    leave_llvm();
    return true;
}

typedef struct {
    LlvmWork *work;
    void *data;
} Visit;

static void visit(Job *job, void *data)
{
    const Visit *pending = data;
    pending->work(job, &process.api, pending->data);
}

void with_llvm(Job *job, LlvmWork *work, void (*clean_up)(const Api *api, void *data), void *data)
{
    if (!enter_llvm())
        fail(job, NOWHERE,
             "cannot load LLVM (%s): install LLVM " MAJOR " (libllvm" MAJOR " on Debian and Ubuntu), or set "
             "KILN_LIBLLVM to the path of a libLLVM from 19 to 22",
             process.problem);
    bool done = attempt(job, visit, &(Visit){work, data});
    clean_up(&process.api, data);
    leave_llvm();
    if (!done) fail_again(job);
}

void check_llvm_error(Job *job, const Api *api, LLVMErrorRef error, const char *what)
{
    if (!error) return;
    char *message = api->GetErrorMessage(error), copy[MESSAGE_BYTES];
    snprintf(copy, sizeof copy, "%s", message);
    api->DisposeErrorMessage(message);
    fail(job, NOWHERE, "%s: %s", what, copy);
}
