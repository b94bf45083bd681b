/* Compiles a module's scalar C with libtcc, and links it to its constants and the prebuilt routines. */
#include "backends/c/c.h"
#include "backends/tcc/compiler.h"
#include "backends/tcc/stream.h"
#include "backends/tcc/tcc.h"
#include "ir/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    void *code;
    size_t code_bytes;
    _Alignas(LINE_BYTES) char constants[];
} Image;

bool libtcc_serves(const Target *target)
{
    return prebuilt.targets >> target->id & 1;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void import_routines(Job *job, Block block, Map *seen, Exports *imports)
{
    EACH(instr, block) {
        import_routines(job, (*instr)->body, seen, imports);
        if ((*instr)->kind != INSTR_CALL) continue;
        const char *name = (*instr)->callee->name;
        if (!first_time(map_string_slot(job, seen, name))) continue;
        const char *listed =
            bsearch(name, prebuilt.names, (size_t)prebuilt.count, ROUTINE_NAME_BYTES, compare_names);
        if (!listed) fail_internal(job, "the routine %s was not built", name);
        ptrdiff_t number = (listed - prebuilt.names[0]) / ROUTINE_NAME_BYTES;
        PUSH(job, *imports,
             (Export){name, prebuilt.parts[number % prebuilt.part_count][number / prebuilt.part_count]});
    }
}

/* The constants come first, with no addresses yet. */
static Exports imports_of(Job *job, const Module *module)
{
    Exports imports = {0};
    for (int i = 0; i < module->constants.count; i++)
        PUSH(job, imports, (Export){formatted(job, "kiln_constant_%d", i)});
    static const Export functions[] = {
        {"malloc", (Symbol)malloc},   {"free", (Symbol)free},   {"memset", (Symbol)memset},
        {"memmove", (Symbol)memmove}, {"fma", (Symbol)fma},     {"fmaf", (Symbol)fmaf},
        {"sqrt", (Symbol)sqrt},       {"sqrtf", (Symbol)sqrtf}, {"kiln_stream", (Symbol)kiln_stream},
        {"kiln_fence", kiln_fence},
    };
    for (int i = 0; i < COUNT_OF(functions); i++) PUSH(job, imports, functions[i]);
    Map seen = {0};
    EACH(kernel, module->kernels) {
        import_routines(job, kernel->variants.at[0]->body, &seen, &imports);
        EACH(packer, kernel->packers) import_routines(job, packer->function->body, &seen, &imports);
    }
    return imports;
}

/* Gives each constant's import the address of its copy. */
static Image *image_with_constants(Job *job, Buffers constants, Export *imports)
{
    int64_t bytes = 0;
    EACH(constant, constants) bytes += round_up(buffer_bytes(*constant), LINE_BYTES);
    Image *image = aligned_alloc(LINE_BYTES, sizeof(Image) + (size_t)bytes);
    if (!image) fail(job, NOWHERE, "out of memory");
    char *next = image->constants;
    EACH(constant, constants) {
        if ((*constant)->cells) memcpy(next, (*constant)->data, (size_t)buffer_bytes(*constant));
        imports++->address = (Symbol)(void *)next;
        next += round_up(buffer_bytes(*constant), LINE_BYTES);
    }
    return image;
}

static void release_image(void *data)
{
    Image *image = data;
    if (image->code) munmap(image->code, image->code_bytes);
    free(image);
}

Loaded *load_through_tcc(Job *job, const Module *module)
{
    if (!libtcc_serves(module->targets.at[0]))
        fail(job, NOWHERE,
             "this kiln's libtcc engine has no routines for %s: add it to KILN_ROUTINE_TARGETS and rebuild",
             module->targets.at[0]->name);
    Text source = {job};
    write_c_for_tcc(&source, module);
    Compilation c = {text_string(&source), imports_of(job, module), exports_of(job, module)};
    Image *image = image_with_constants(job, module->constants, c.imports.at);
    bool linked = run_libtcc(&c);
    image->code = c.code;
    image->code_bytes = c.code_bytes;
    if (linked) return keep_exports(job, c.exports, image, release_image);
    release_image(image);
    if (c.refusal) fail(job, NOWHERE, "cannot get executable memory: %s", strerror(c.refusal));
    if (!c.message[0] || strstr(c.message, "memory full")) fail(job, NOWHERE, "out of memory");
    fail_internal(job, "libtcc refused kiln's code: %s", c.message);
}
