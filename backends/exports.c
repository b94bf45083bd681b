#include "backends/exports.h"

#include "backends/interface.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Loaded loaded;
    void *code;
    void (*release_code)(void *code);
    size_t count;
    Export exports[]; /* sorted by name; the names follow */
} Table;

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

static Symbol find(const Loaded *loaded, const char *symbol)
{
    const Table *table = (const Table *)loaded;
    const Export *found =
        bsearch(&(Export){symbol}, table->exports, table->count, sizeof(Export), compare_names);
    return found ? found->address : NULL;
}

static void release(Loaded *loaded)
{
    Table *table = (Table *)loaded;
    table->release_code(table->code);
    free(table);
}

Loaded *keep_exports(Job *job, Exports exports, void *code, void (*release_code)(void *code))
{
    size_t bytes = sizeof(Table);
    EACH(export, exports) bytes += sizeof(Export) + strlen(export->name) + 1;
    Table *table = malloc(bytes);
    if (!table) {
        release_code(code);
        fail(job, NOWHERE, "out of memory");
    }
    *table = (Table){{find, release}, code, release_code};
    char *name = (char *)&table->exports[exports.count];
    EACH(export, exports) {
        table->exports[table->count++] = (Export){name, export->address};
        name = stpcpy(name, export->name) + 1;
    }
    qsort(table->exports, table->count, sizeof(Export), compare_names);
    return &table->loaded;
}
