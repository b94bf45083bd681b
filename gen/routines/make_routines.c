/* `make_routines TARGETS INDEX.c PART.c...` runs while kiln is built. It writes the catalogue of each target
 * through the C back end, dealt among parts that compile side by side, and the index of backends/tcc/tcc.h.
 */
#include "backends/c/c.h"
#include "backends/tcc/tcc.h"
#include "gen/routines/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *targets, *index;
    char **parts;
    int part_count;
} Request;

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const Function *const *)a)->name, (*(const Function *const *)b)->name);
}

static void save(const Text *source, const char *path)
{
    FILE *out = fopen(path, "w");
    if (!out || fputs(text_string(source), out) < 0 || fclose(out) != 0)
        fail(source->job, NOWHERE, "cannot write %s", path);
}

static void write_part(Job *job, const Request *request, Routines all, int part)
{
    Routines share = {0};
    for (int i = part; i < all.count; i += request->part_count) PUSH(job, share, all.at[i]);
    Text source = {job};
    write_c_routines(&source, share, formatted(job, "prebuilt_part_%d", part));
    save(&source, request->parts[part]);
}

static void write_index(Job *job, const Request *request, Targets targets, Routines routines)
{
    Text source = {job}, parts = {job};
    put(&source, "#include \"backends/tcc/tcc.h\"\n\nstatic const char names[][ROUTINE_NAME_BYTES] = {\n");
    EACH(routine, routines) {
        if (strlen((*routine)->name) >= ROUTINE_NAME_BYTES)
            fail_internal(job, "%s is too long", (*routine)->name);
        put(&source, "    \"%s\",\n", (*routine)->name);
    }
    put(&source, "};\n");
    for (int part = 0; part < request->part_count; part++) {
        put(&source, "extern const Symbol prebuilt_part_%d[];\n", part);
        put(&parts, "prebuilt_part_%d, ", part);
    }
    unsigned bits = 0;
    EACH(target, targets) bits |= 1U << (*target)->id;
    put(&source, "const Prebuilt prebuilt = {%u, COUNT_OF(names), names, %d, (const Symbol *const[]){%s}};\n",
        bits, request->part_count, text_string(&parts));
    save(&source, request->index);
}

static void make_routines(Job *job, void *data)
{
    const Request *request = data;
    Targets targets = targets_parse(job, request->targets);
    Routines routines = {0};
    EACH(target, targets) {
        Catalogue catalogue = catalogue_of(job, *target);
        EACH(routine, catalogue) PUSH(job, routines, emit_routine(job, *target, routine).function);
    }
    if (routines.count) qsort(routines.at, (size_t)routines.count, sizeof(const Function *), compare_names);
    for (int part = 0; part < request->part_count; part++) write_part(job, request, routines, part);
    write_index(job, request, targets, routines);
}

int main(int count, char **arguments)
{
    if (count < 4) {
        fputs("usage: make_routines TARGETS INDEX.c PART.c...\n", stderr);
        return 2;
    }
    Job job = {0};
    bool done =
        attempt(&job, make_routines, &(Request){arguments[1], arguments[2], arguments + 3, count - 3});
    if (!done) fprintf(stderr, "%s\n", job_error(&job));
    job_free(&job);
    return !done;
}
