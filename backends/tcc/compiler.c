/* libtcc was written to be a program, so it is kept on a short lead. The build hides all that it exports, and
 * renames a few of its imports to the libtcc_ names here. It keeps its state in globals, so one thread uses
 * it at a time, and none while another forks. */
#include "backends/tcc/compiler.h"

#include <errno.h>
#include <libtcc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): they guard libtcc's own globals */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t first_use = PTHREAD_ONCE_INIT;
static jmp_buf escape; /* of the thread that holds the lock */

/* It is not position-independent, so it cannot reach libc's variables. */
FILE *libtcc_stdout, *libtcc_stderr;
char **libtcc_environ;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

_Noreturn void libtcc_exit(int status)
{
    (void)status;
    longjmp(escape, 1);
}

/* It would make pages both writable and executable. `relocate` seals them instead. */
int libtcc_mprotect(void *start, size_t bytes, int protection)
{
    (void)start, (void)bytes, (void)protection;
    return 0;
}

/* Its own lock would stay taken after an escape. */
int libtcc_sem_wait(void *semaphore)
{
    (void)semaphore;
    return 0;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    libtcc_stdout = stdout;
    libtcc_stderr = stderr;
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void keep_message(void *data, const char *message)
{
    Compilation *c = data;
    if (!c->message[0]) snprintf(c->message, sizeof c->message, "%s", message);
}

static bool refused(Compilation *c)
{
    c->refusal = errno;
    return false;
}

/* Into a mapping of our own: left to itself, libtcc would make pages of the heap executable for good. */
static bool relocate(TCCState *state, Compilation *c)
{
    int bytes = tcc_relocate(state, NULL);
    if (bytes < 0) return false;
    void *code = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) return refused(c);
    c->code = code;
    c->code_bytes = (size_t)bytes;
    if (tcc_relocate(state, code) < 0) return false;
    return mprotect(code, c->code_bytes, PROT_READ | PROT_EXEC) == 0 || refused(c);
}

static bool compile_and_link(TCCState *state, Compilation *c)
{
    tcc_set_error_func(state, c, keep_message);
    tcc_set_options(state, "-nostdlib -nostdinc");
    tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
    if (tcc_compile_string(state, c->source) < 0) return false;
    EACH(import, c->imports) tcc_add_symbol(state, import->name, (void *)import->address);
    if (!relocate(state, c)) return false;
    EACH(export, c->exports) export->address = (Symbol)tcc_get_symbol(state, export->name);
    return true;
}

bool run_libtcc(Compilation *compilation)
{
    TCCState *volatile state = NULL;
    volatile bool linked = false;
    pthread_once(&first_use, set_up);
    take_lock();
    if (!setjmp(escape)) {
        state = tcc_new();
        linked = state && compile_and_link(state, compilation);
    }
    if (state) tcc_delete(state);
    drop_lock();
    return linked;
}
