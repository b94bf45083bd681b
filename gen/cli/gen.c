/* kiln gen. The back end's text is made first, in memory, where an interrupt needs no cleaning up. Then it
 * is staged, through the system's tools if the output is a binary. */
#include "backends/c/c.h"
#include "backends/interface.h"
#include "backends/llvm/llvm.h"
#include "gen/cli/request.h"
#include "gen/cli/tools.h"
#include "gen/files/files.h"

#include <string.h>

typedef enum {
    FORM_C,
    FORM_LLVM_IR,
    FORM_ASSEMBLY,
    FORM_OBJECT,
    FORM_ARCHIVE,
    FORM_SHARED,
    FORM_FORTRAN
} Form;
static const char *const extensions[] = {".c", ".ll", ".s", ".o", ".a", ".so", ".f90"};

typedef struct {
    const Request *request;
    Form form;
    Backend backend;
    const char *output, *stem;
    Text header, code, data, depfile;
} Generation;

static void choose_form(Job *job, Request *request, Generation *generation)
{
    if (request->outputs.count != 1) FAIL_USAGE(job, request, "kiln gen needs one -o OUT");
    const char *output = request->outputs.at[0], *extension = strrchr(basename(output), '.');
    for (int form = 0; extension && form < COUNT_OF(extensions); form++) {
        if (strcmp(extension, extensions[form]) != 0) continue;
        generation->form = (Form)form;
        generation->output = output;
        generation->stem = formatted(job, "%.*s", (int)(extension - output), output);
        return;
    }
    FAIL_USAGE(job, request, "%s must end in .c, .ll, .s, .o, .a, .so or .f90, which picks what is written",
               output);
}

static Backend choose_backend(Job *job, Request *request, Form form)
{
    bool needs_llvm = form == FORM_LLVM_IR || request->triple;
    Backend backend = needs_llvm && !request->backends.count ? BACKEND_LLVM : backend_to_use(request);
    if (backend != BACKEND_C && backend != BACKEND_LLVM)
        FAIL_USAGE(job, request, "%s only runs kernels: kiln gen takes --backend c or llvm",
                   backend_name(backend));
    if (needs_llvm && backend != BACKEND_LLVM)
        FAIL_USAGE(job, request, "%s needs --backend llvm", request->triple ? "--triple" : "a .ll file");
    if (form == FORM_C && backend != BACKEND_C)
        FAIL_USAGE(job, request, "a .c file comes from --backend c, which takes no --triple");
    return backend;
}

static void put_make_path(Text *text, const char *path)
{
    if (strchr(path, '\n'))
        fail(text->job, NOWHERE, "a depfile cannot name %s, which holds a line break", path);
    for (; *path; path++) put(text, "%s%c", strchr(" \t#:", *path) ? "\\" : *path == '$' ? "$" : "", *path);
}

static void write_depfile(Generation *generation, Strings loaded_files)
{
    Text *text = &generation->depfile;
    put_make_path(text, generation->output);
    put(text, ": ");
    put_make_path(text, generation->request->plan);
    EACH(path, loaded_files) {
        put(text, " \\\n  ");
        put_make_path(text, *path);
    }
    put(text, "\n");
}

/* Once weights are packed, only the interpreter would read them as they were. Writing the output takes up to
 * three more copies, so these go first. */
static void discard_unpacked_weights(const Module *module)
{
    enum { LARGE = 1 << 20 };
    EACH(kernel, module->kernels)
        EACH(node, kernel->graph->nodes) {
            if ((*node)->kind != NODE_CONSTANT) continue;
            uintptr_t start = (uintptr_t)(*node)->data;
            size_t bytes = (size_t)array_bytes((*node)->type, (*node)->shape);
            bool unused = bytes >= LARGE;
            for (int i = 0; unused && i < module->constants.count; i++) {
                const Buffer *kept = module->constants.at[i];
                unused = (uintptr_t)kept->data >= start + bytes ||
                         (uintptr_t)kept->data + (size_t)buffer_bytes(kept) <= start;
            }
            if (unused) job_discard((*node)->data, bytes);
        }
}

static void write_code(Job *job, Generation *generation, const Module *module)
{
    Form form = generation->form;
    Emission emission = form == FORM_LLVM_IR    ? EMIT_LLVM_IR
                        : form == FORM_ASSEMBLY ? EMIT_ASSEMBLY
                                                : EMIT_OBJECT;
    if (form == FORM_FORTRAN)
        write_fortran_module(&generation->code, module, basename(generation->stem));
    else if (generation->backend == BACKEND_LLVM)
        generation->code = emit_through_llvm(job, module, emission, generation->request->triple);
    else if (form == FORM_ASSEMBLY) {
        /* Assembly names its source, which is temporary, and so could not include a file beside that. */
        put(&generation->code, "#line 1 \"kernels.c\"\n");
        write_c(&generation->code, NULL, module);
    } else
        write_c(&generation->code, &generation->data, module);
}

/* Scratch files have fixed names, since those can end up in the output. */
static const char *scratch_for_compiler(Staging *staging, const Generation *generation)
{
    if (generation->backend == BACKEND_LLVM) return scratch_text(staging, "kernels.o", &generation->code);
    return scratch_c_source(staging, "kernels", &generation->code, &generation->data);
}

static void compile_to(Staging *staging, const Generation *generation, const char *flag, const char *path)
{
    const char *library = generation->form == FORM_SHARED ? "-lm" : NULL;
    const char *input = scratch_for_compiler(staging, generation);
    run_command(staging, compiler_command(staging->job, flag, input, "-o", path, library, NULL));
}

static void stage_code(Staging *staging, const Generation *generation)
{
    Job *job = staging->job;
    const char *output = generation->output;
    bool through_c = generation->backend == BACKEND_C;
    switch (generation->form) {
    case FORM_C:
        if (generation->data.length)
            stage_text(staging, formatted(job, "%s" C_DATA_SUFFIX, output), &generation->data);
        break;
    case FORM_LLVM_IR:
    case FORM_FORTRAN: break;
    case FORM_ASSEMBLY:
    case FORM_OBJECT:
        if (!through_c) break;
        compile_to(staging, generation, generation->form == FORM_OBJECT ? "-c" : "-S",
                   stage_output(staging, output));
        return;
    case FORM_SHARED: compile_to(staging, generation, "-shared", stage_output(staging, output)); return;
    case FORM_ARCHIVE: {
        const char *archive = stage_output(staging, output);
        const char *object =
            through_c ? scratch_path(staging, "kernels.o") : scratch_for_compiler(staging, generation);
        if (through_c) compile_to(staging, generation, "-c", object);
        run_command(staging, archiver_command(job, archive, object));
        return;
    }
    }
    stage_text(staging, output, &generation->code);
}

static void stage_all(Staging *staging, void *data)
{
    const Generation *generation = data;
    if (generation->request->depfile) stage_text(staging, generation->request->depfile, &generation->depfile);
    stage_code(staging, generation);
    stage_text(staging, formatted(staging->job, "%s.h", generation->stem), &generation->header);
}

bool command_gen(Job *job, Request *request)
{
    Generation generation = {request, .header = {job}, .code = {job}, .data = {job}, .depfile = {job}};
    choose_form(job, request, &generation);
    generation.backend = choose_backend(job, request, generation.form);
    Targets targets = request->options.targets;
    if (!targets.count)
        targets = targets_parse(job, request->triple ? targets_of_triple(job, request->triple) : NULL);

    Compiled compiled = compile_request(job, request, generation.backend, targets);
    write_header(&generation.header, &compiled.module);
    discard_unpacked_weights(&compiled.module);
    write_code(job, &generation, &compiled.module);
    warn_of_idle_records(request);
    if (request->tuning_file) PUSH(job, compiled.loaded_files, request->tuning_file);
    if (request->depfile) write_depfile(&generation, compiled.loaded_files);
    with_staging(job, stage_all, &generation);
    return true;
}
