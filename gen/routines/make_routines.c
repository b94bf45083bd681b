/* `make_routines TARGETS OUT.c` runs while kiln is built. It writes the catalogue of each target through
 * the C back end, with the tables that backends/tcc/tcc.h declares. */
#include "backends/c/c.h"
#include "backends/tcc/tcc.h"
#include "gen/routines/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const Function *const *)a)->name, (*(const Function *const *)b)->name);
}

static void make_routines(Job *job, void *data)
{
    char **arguments = data;
    Targets targets = targets_parse(job, arguments[1]);
    Routines routines = {0};
    EACH(target, targets) {
        Catalogue catalogue = catalogue_of(job, *target);
        EACH(routine, catalogue)
            PUSH(job, routines, emit_routine(job, *target, routine, &(Geometry){0}).function);
    }
    if (routines.count) qsort(routines.at, (size_t)routines.count, sizeof(const Function *), compare_names);

    Text source = {job};
    write_c_routines(&source, routines, "prebuilt_addresses");
    put(&source, "\nconst int prebuilt_count = %d;\n", routines.count);
    put(&source, "const char prebuilt_names[][%d] = {\n", ROUTINE_NAME_BYTES);
    EACH(routine, routines) {
        if (strlen((*routine)->name) >= ROUTINE_NAME_BYTES)
            fail_internal(job, "%s is too long", (*routine)->name);
        put(&source, "    \"%s\",\n", (*routine)->name);
    }
    put(&source, "};\n");

    FILE *out = fopen(arguments[2], "w");
    if (!out || fputs(text_string(&source), out) < 0 || fclose(out) != 0)
        fail(job, NOWHERE, "cannot write %s", arguments[2]);
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("usage: make_routines TARGETS OUT.c\n", stderr);
        return 2;
    }
    Job job = {0};
    bool done = attempt(&job, make_routines, arguments);
    if (!done) fprintf(stderr, "%s\n", job_error(&job));
    job_free(&job);
    return !done;
}
