#include "backends/loaded.h"

#include "backends/interface.h"

#include <stdlib.h>
#include <string.h>

struct Loaded {
    void *code;
    void (*release_code)(void *code);
    size_t count;
    Export exports[]; /* sorted by name; the names follow */
};

Exports exports_of(Job *job, const Module *module)
{
    Exports exports = {0};
    EACH(kernel, module->kernels) {
        PUSH(job, exports, (Export){kernel->symbol});
        PUSH(job, exports, (Export){with_context_symbol(job, kernel)});
        EACH(packer, kernel->packers) PUSH(job, exports, (Export){packer_symbol(job, kernel, packer)});
    }
    return exports;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Export *)a)->name, ((const Export *)b)->name);
}

Symbol loaded_find(const Loaded *loaded, const char *symbol)
{
    const Export *found =
        bsearch(&(Export){symbol}, loaded->exports, loaded->count, sizeof(Export), compare_names);
    return found ? found->address : NULL;
}

void loaded_release(Loaded *loaded)
{
    if (!loaded) return;
    loaded->release_code(loaded->code);
    free(loaded);
}

Loaded *keep_exports(Job *job, Exports exports, void *code, void (*release_code)(void *code))
{
    size_t bytes = sizeof(Loaded);
    EACH(export, exports) bytes += sizeof(Export) + strlen(export->name) + 1;
    Loaded *loaded = malloc(bytes);
    if (!loaded) {
        release_code(code);
        fail(job, NOWHERE, "out of memory");
    }
    *loaded = (Loaded){code, release_code};
    char *name = (char *)&loaded->exports[exports.count];
    EACH(export, exports) {
        loaded->exports[loaded->count++] = (Export){name, export->address};
        name = stpcpy(name, export->name) + 1;
    }
    qsort(loaded->exports, loaded->count, sizeof(Export), compare_names);
    return loaded;
}
