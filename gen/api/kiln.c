/* libkiln. A compilation is one job, which ends before kiln_compile returns: a module keeps only its
 * code, and a copy of what the queries need. */
#include "gen/api/kiln.h"

#include "backends/call.h"
#include "backends/interface.h"
#include "backends/llvm/llvm.h"
#include "backends/tcc/tcc.h"
#include "gen/pipeline.h"

#include <fenv.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)KILN_F64 == (int)TYPE_F64 && (int)KILN_RESULT == (int)ROLE_RESULT,
               "the public enumerations mirror ir's");

typedef void (*PackFunction)(const void *plain, void *packed);

typedef struct {
    kiln_kernel description; /* first, so that a pointer to it is a pointer to all this */
    Signature signature;
    Symbol with_context;
    PackFunction *packers; /* by argument */
    int64_t scratch_bytes, scratch_bytes_per_thread;
} Entry;

/* A job's arena grows in steps larger than a whole module, so each thing kept is a block of its own. */
typedef struct Kept Kept;
struct Kept {
    Kept *older;
    max_align_t bytes[];
};

struct kiln_module {
    Loaded *loaded;
    Kept *kept;
    size_t count;
    Entry *entries;
};

typedef struct {
    const char *plan;
    kiln_options options;
    kiln_module *module;
} Request;

/* Zeroed if `from` is NULL. */
static void *keep(Job *job, kiln_module *module, const void *from, size_t bytes)
{
    Kept *kept = calloc(1, sizeof *kept + bytes);
    if (!kept) fail(job, NOWHERE, "out of memory");
    kept->older = module->kept;
    module->kept = kept;
    return from ? memcpy(kept->bytes, from, bytes) : kept->bytes;
}

static const char *keep_string(Job *job, kiln_module *module, const char *string)
{
    return string ? keep(job, module, string, strlen(string) + 1) : NULL;
}

static kiln_argument keep_argument(Job *job, kiln_module *module, Argument *argument)
{
    size_t bytes = (size_t)argument->shape.rank * sizeof(int64_t);
    argument->name = keep_string(job, module, argument->name);
    argument->shape.extents = keep(job, module, argument->shape.extents, bytes);
    argument->strides = keep(job, module, argument->strides, bytes);
    return (kiln_argument){.name = argument->name,
                           .role = (kiln_role)argument->role,
                           .type = (kiln_type)argument->type,
                           .rank = argument->shape.rank,
                           .extents = argument->shape.extents,
                           .strides = argument->strides,
                           .by_value = argument_by_value(argument),
                           .packed = argument->packed};
}

static Entry keep_kernel(Job *job, kiln_module *module, const Kernel *kernel)
{
    const Signature *signature = &kernel->graph->signature;
    size_t count = (size_t)signature->arguments.count;
    Argument *arguments = keep(job, module, signature->arguments.at, count * sizeof *arguments);
    kiln_argument *described = keep(job, module, NULL, count * sizeof *described);
    PackFunction *packers = keep(job, module, NULL, count * sizeof *packers);
    for (size_t i = 0; i < count; i++) described[i] = keep_argument(job, module, &arguments[i]);
    EACH(packer, kernel->packers) {
        described[packer->argument].packed_bytes = (size_t)packer->bytes;
        packers[packer->argument] = (PackFunction)kiln_lookup(module, packer_symbol(job, kernel, packer));
    }
    return (Entry){.description = {keep_string(job, module, kernel->symbol),
                                   keep_string(job, module, signature->doc), count, described},
                   .signature.arguments = {arguments, (int)count},
                   .with_context = kiln_lookup(module, with_context_symbol(job, kernel)),
                   .packers = packers,
                   .scratch_bytes = kernel->scratch_bytes,
                   .scratch_bytes_per_thread = kernel->scratch_bytes_per_thread};
}

static bool wants_libtcc(Job *job, kiln_engine engine)
{
    switch (engine) {
    case KILN_ENGINE_DEFAULT: return libtcc_serves(target_best_here()) || !llvm_is_available();
    case KILN_ENGINE_TCC: return true;
    case KILN_ENGINE_ORC: return false;
    }
    fail(job, NOWHERE, "there is no engine %d", (int)engine);
}

static void compile_request(Job *job, void *data)
{
    Request *request = data;
    const kiln_options *given = &request->options;
    if (!request->plan) fail(job, NOWHERE, "the plan is NULL");
    CompileOptions options = {.front = {.load_folder = given->load_folder, .confine_loads = true},
                              .unchecked = given->unchecked != 0,
                              .through_routines = wants_libtcc(job, given->engine)};
    for (size_t i = 0; i < given->definition_count; i++) {
        if (!given->definitions || !given->definitions[i]) fail(job, NOWHERE, "definition %zu is NULL", i);
        PUSH(job, options.front.definitions, given->definitions[i]);
    }
    PUSH(job, options.targets, target_native(job));
    Source source = {given->plan_name ? given->plan_name : "<plan>", request->plan, strlen(request->plan)};
    Module compiled = compile_plan(job, &source, &options).module;
    check_symbols(job, &compiled);

    kiln_module *module = request->module;
    module->loaded = (options.through_routines ? load_through_tcc : load_through_orc)(job, &compiled);
    module->entries = keep(job, module, NULL, (size_t)compiled.kernels.count * sizeof(Entry));
    EACH(kernel, compiled.kernels) module->entries[module->count++] = keep_kernel(job, module, kernel);
}

/* The caller's locale would change how numbers are read and printed, and its floating-point mode how
 * constants are folded, or whether folding them traps. */
static bool attempt_in_default_environment(Job *job, Request *request)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    locale_t locale = uselocale(plain);
    fenv_t mode;
    fegetenv(&mode);
    fesetenv(FE_DFL_ENV);
    bool done = attempt(job, compile_request, request);
    fesetenv(&mode);
    uselocale(locale);
    freelocale(plain);
    return done;
}

kiln_module *kiln_compile(const char *plan, const kiln_options *options, char **error)
{
    Job job = {0};
    Request request = {plan, options ? *options : (kiln_options){0}, calloc(1, sizeof(kiln_module))};
    bool done = request.module && attempt_in_default_environment(&job, &request);
    if (error) *error = done ? NULL : strdup(job_error(&job));
    job_free(&job);
    if (done) return request.module;
    kiln_release(request.module);
    return NULL;
}

void kiln_release(kiln_module *module)
{
    if (!module) return;
    loaded_release(module->loaded);
    while (module->kept) {
        Kept *older = module->kept->older;
        free(module->kept);
        module->kept = older;
    }
    free(module);
}

const char *kiln_version(void)
{
    return KILN_VERSION;
}

int kiln_has_engine(kiln_engine engine)
{
    switch (engine) {
    case KILN_ENGINE_DEFAULT: return libtcc_serves(target_best_here()) || llvm_is_available();
    case KILN_ENGINE_TCC: return libtcc_serves(target_best_here());
    case KILN_ENGINE_ORC: return llvm_is_available();
    }
    return 0;
}

kiln_function kiln_lookup(const kiln_module *module, const char *symbol)
{
    return module && symbol ? loaded_find(module->loaded, symbol) : NULL;
}

size_t kiln_kernel_count(const kiln_module *module)
{
    return module ? module->count : 0;
}

const kiln_kernel *kiln_kernel_at(const kiln_module *module, size_t index)
{
    return index < kiln_kernel_count(module) ? &module->entries[index].description : NULL;
}

const kiln_kernel *kiln_kernel_named(const kiln_module *module, const char *name)
{
    for (size_t i = 0; name && i < kiln_kernel_count(module); i++)
        if (strcmp(module->entries[i].description.name, name) == 0) return &module->entries[i].description;
    return NULL;
}

size_t kiln_scratch_bytes(const kiln_kernel *kernel, int threads)
{
    const Entry *entry = (const Entry *)kernel;
    return (size_t)(entry->scratch_bytes + MAX(threads, 1) * entry->scratch_bytes_per_thread);
}

int kiln_call(const kiln_kernel *kernel, const kiln_context *context, void *const *arguments)
{
    const Entry *entry = (const Entry *)kernel;
    Call call;
    if (!call_prepare(&call, &entry->signature, context, arguments)) return KILN_NO_MEMORY;
    return call_kernel(entry->with_context, &call);
}

int kiln_pack(const kiln_kernel *kernel, size_t argument, const void *plain, void *packed)
{
    const Entry *entry = (const Entry *)kernel;
    if (argument >= kernel->argument_count || !entry->packers[argument]) return -1;
    entry->packers[argument](plain, packed);
    return 0;
}
