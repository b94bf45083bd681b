/* Compiles a module's scalar C with libtcc, and links it to the prebuilt routines.
 *
 * libtcc was written to be a program, so it is kept on a short lead. The build renames a few of the libc
 * symbols that it imports to those under "What libtcc sees of libc", and hides all that it exports. It
 * keeps its state in globals, so one thread uses it at a time, and none while another forks. */
#include "backends/c/c.h"
#include "backends/interface.h"
#include "backends/tcc/stream.h"
#include "backends/tcc/tcc.h"
#include "ir/map.h"

#include <errno.h>
#include <libtcc.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CONSTANT_ALIGNMENT = 64, MESSAGE_BYTES = 512 };

/* A name and an address, going into libtcc or coming out. */
typedef struct {
    const char *name;
    void *address;
} Binding;

typedef LIST(Binding) Bindings;

typedef struct {
    Loaded loaded;
    TCCState *state; /* while the code needs it */
    void *code, *constants;
    size_t code_bytes;
    int count;
    Binding exports[]; /* sorted by name; the names follow */
} Image;

typedef struct {
    jmp_buf escape;
    int refusal;                 /* the errno of a failure to get executable memory */
    char message[MESSAGE_BYTES]; /* libtcc's first complaint */
} Session;

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): they guard libtcc's own globals */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t first_use = PTHREAD_ONCE_INIT;
static Session *session; /* of the thread that holds the lock */

/* What libtcc sees of libc. It is not position-independent, so it cannot reach libc's variables. */
FILE *libtcc_stdout, *libtcc_stderr;
char **libtcc_environ;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

_Noreturn void libtcc_exit(int status)
{
    (void)status;
    longjmp(session->escape, 1);
}

/* No page is ever both writable and executable. */
int libtcc_mprotect(void *start, size_t bytes, int protection)
{
    if ((protection & PROT_WRITE) && (protection & PROT_EXEC)) return 0;
    int status = mprotect(start, bytes, protection);
    if (status != 0 && session) session->refusal = errno;
    return status;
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
    Session *current = data;
    if (!current->message[0]) snprintf(current->message, sizeof current->message, "%s", message);
}

static bool relocate(Image *image)
{
#ifdef TCC_RELOCATE_AUTO
    /* Left to itself, this version would make pages of the heap executable for good. */
    int bytes = tcc_relocate(image->state, NULL);
    if (bytes < 0) return false;
    void *code = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) {
        session->refusal = errno;
        return false;
    }
    image->code = code;
    image->code_bytes = (size_t)bytes;
    return tcc_relocate(image->state, code) >= 0 &&
           libtcc_mprotect(code, image->code_bytes, PROT_READ | PROT_EXEC) == 0;
#else
    return tcc_relocate(image->state) >= 0;
#endif
}

static bool compile_and_link(Image *image, const char *source, const Bindings *imports)
{
    TCCState *state = image->state = tcc_new();
    if (!state) return false;
    tcc_set_error_func(state, session, keep_message);
    tcc_set_options(state, "-nostdlib -nostdinc");
    tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
    if (tcc_compile_string(state, source) < 0) return false;
    EACH(import, *imports) tcc_add_symbol(state, import->name, import->address);
    if (!relocate(image)) return false;
    for (int i = 0; i < image->count; i++)
        image->exports[i].address = tcc_get_symbol(state, image->exports[i].name);
    return true;
}

static bool run_libtcc(Session *current, Image *image, const char *source, const Bindings *imports)
{
    volatile bool linked = false;
    pthread_once(&first_use, set_up);
    take_lock();
    session = current;
    if (!setjmp(current->escape)) linked = compile_and_link(image, source, imports);
    if (image->state && (image->code || !linked)) { /* the code, if any, is in our own mapping */
        tcc_delete(image->state);
        image->state = NULL;
    }
    session = NULL;
    drop_lock();
    return linked;
}

static void release(Loaded *loaded)
{
    Image *image = (Image *)loaded;
    if (image->state) {
        take_lock();
        tcc_delete(image->state);
        drop_lock();
    }
    if (image->code) munmap(image->code, image->code_bytes);
    free(image->constants);
    free(image);
}

static int compare_bindings(const void *a, const void *b)
{
    return strcmp(((const Binding *)a)->name, ((const Binding *)b)->name);
}

static Symbol find(const Loaded *loaded, const char *symbol)
{
    const Image *image = (const Image *)loaded;
    const Binding *found =
        bsearch(&(Binding){symbol}, image->exports, (size_t)image->count, sizeof(Binding), compare_bindings);
    return found ? (Symbol)found->address : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void bind_routines(Job *job, Block block, Map *seen, Bindings *imports)
{
    EACH(instr, block) {
        bind_routines(job, (*instr)->body, seen, imports);
        if ((*instr)->kind != INSTR_CALL) continue;
        const char *name = (*instr)->callee->name;
        void **slot = map_slot(job, seen, name, strlen(name));
        if (*slot) continue;
        *slot = bsearch(name, prebuilt.names, (size_t)prebuilt.count, ROUTINE_NAME_BYTES, compare_names);
        if (!*slot) fail_internal(job, "the routine %s was not built", name);
        ptrdiff_t number = ((const char *)*slot - prebuilt.names[0]) / ROUTINE_NAME_BYTES;
        Symbol address = prebuilt.parts[number % prebuilt.part_count][number / prebuilt.part_count];
        PUSH(job, *imports, (Binding){name, (void *)address});
    }
}

/* The constants come first, with no addresses yet. */
static Bindings imports_of(Job *job, const Module *module)
{
#define BIND(function) \
    { \
#function, (void *)(function) \
    }
    const Binding functions[] = {BIND(kiln_stream), BIND(kiln_fence), BIND(malloc), BIND(free), BIND(memset),
                                 BIND(memmove),     BIND(fma),        BIND(fmaf),   BIND(sqrt), BIND(sqrtf)};
    Bindings imports = {0};
    for (int i = 0; i < module->constants.count; i++)
        PUSH(job, imports, (Binding){formatted(job, "kiln_constant_%d", i)});
    for (int i = 0; i < COUNT_OF(functions); i++) PUSH(job, imports, functions[i]);
    Map seen = {0};
    EACH(kernel, module->kernels) {
        bind_routines(job, kernel->variants.at[0]->body, &seen, &imports);
        EACH(packer, kernel->packers) bind_routines(job, packer->function->body, &seen, &imports);
    }
    return imports;
}

static Bindings exports_of(Job *job, const Module *module)
{
    Bindings exports = {0};
    EACH(kernel, module->kernels) {
        PUSH(job, exports, (Binding){kernel->symbol});
        PUSH(job, exports, (Binding){formatted(job, "%s_with", kernel->symbol)});
        EACH(packer, kernel->packers) PUSH(job, exports, (Binding){packer_symbol(job, kernel, packer)});
    }
    return exports;
}

static Image *new_image(Bindings exports)
{
    size_t bytes = sizeof(Image);
    EACH(export, exports) bytes += sizeof(Binding) + strlen(export->name) + 1;
    Image *image = calloc(1, bytes);
    if (!image) return NULL;
    image->loaded = (Loaded){find, release};
    char *names = (char *)&image->exports[exports.count];
    EACH(export, exports) {
        image->exports[image->count++].name = names;
        names = stpcpy(names, export->name) + 1;
    }
    qsort(image->exports, (size_t)image->count, sizeof(Binding), compare_bindings);
    return image;
}

static bool copy_constants(Image *image, Buffers constants, Binding *bindings)
{
    int64_t bytes = 0;
    EACH(constant, constants) bytes += round_up(buffer_bytes(*constant), CONSTANT_ALIGNMENT);
    if (bytes == 0) return true;
    char *next = image->constants = aligned_alloc(CONSTANT_ALIGNMENT, (size_t)bytes);
    for (int i = 0; next && i < constants.count; i++) {
        bindings[i].address = memcpy(next, constants.at[i]->data, (size_t)buffer_bytes(constants.at[i]));
        next += round_up(buffer_bytes(constants.at[i]), CONSTANT_ALIGNMENT);
    }
    return next != NULL;
}

bool libtcc_serves(const Target *target)
{
    return prebuilt.targets >> target->id & 1;
}

Loaded *load_through_tcc(Job *job, const Module *module)
{
    if (!libtcc_serves(module->targets.at[0]))
        fail(job, NOWHERE,
             "this kiln's libtcc engine has no routines for %s: add it to KILN_ROUTINE_TARGETS and rebuild",
             module->targets.at[0]->name);
    check_symbols(job, module);
    Text source = {job};
    write_c_for_tcc(&source, module);
    const char *text = text_string(&source);
    Bindings imports = imports_of(job, module);

    /* From here the image is ours to free, so nothing may fail through the job. */
    Image *image = new_image(exports_of(job, module));
    Session current = {0};
    if (image && copy_constants(image, module->constants, imports.at) &&
        run_libtcc(&current, image, text, &imports))
        return &image->loaded;
    if (image) release(&image->loaded);
    if (current.refusal) fail(job, NOWHERE, "cannot get executable memory: %s", strerror(current.refusal));
    if (!current.message[0] || strstr(current.message, "memory full")) fail(job, NOWHERE, "out of memory");
    fail_internal(job, "libtcc refused kiln's code: %s", current.message);
}
