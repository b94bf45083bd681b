/* kiln tune. For each kernel it changes one decision at a time, the most promising first, and keeps a
 * change that makes the whole kernel faster. A candidate must give the bits of the default schedule, and is
 * timed in turns with it, so a machine whose speed drifts misleads neither. */
#include "gen/cli/compare.h"
#include "gen/cli/machine.h"
#include "gen/cli/staging.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A change must gain this much in each of so many duels, each in fresh memory. */
static const double GAIN = 0.98;
enum { DUELS = 3, TURNS = 2 };

typedef struct {
    Request *request;
    Targets target;
    int threads;
    double deadline;

    Engine usual;
    const void *const *inputs;
    Outcome expected;

    Tuning best;
    double ratio, usual_seconds; /* the best's time over the default's, and that time */
    Map tried, seen;             /* choices, and the code that they gave */
    int timed;
} Search;

typedef struct {
    Search *search;
    const Record *change;
    Engine engine;
    const Frame *usual;
    double ratio; /* the worst so far */
} Duel;

static Engine compile_with(Job *job, const Search *search, Tuning *tuning)
{
    Request request = *search->request;
    request.options.tuning = tuning;
    return compile_engine(job, &request, search->usual.backend, search->target);
}

static Frame frame_for(const Search *search, const Engine *engine, void (*work)(Job *, Frame *), void *data)
{
    return (Frame){engine, engine->module.kernels.at, search->inputs, search->threads, PLACE_APART, work,
                   data};
}

static void check_bits(Job *job, Frame *frame)
{
    const Duel *duel = frame->data;
    const Signature *signature = &frame->kernel->graph->signature;
    frame_call_or_fail(job, frame);
    for (int i = 0; i < signature->arguments.count; i++) {
        const void *expected = duel->search->expected.cells[i];
        int64_t first = 0;
        if (expected &&
            differing_cells(&signature->arguments.at[i], frame_cells(job, frame, i), expected, &first))
            fail_internal(job, "%s gives other bits than its default schedule, with\n  %s\n    %s",
                          duel->change->subject, duel->change->nest, duel->change->choice);
    }
}

static void time_in_turns(Job *job, Frame *frame)
{
    Duel *duel = frame->data;
    double usual = INFINITY, changed = INFINITY;
    for (int turn = 0; turn < TURNS && !(changed > 1.2 * usual); turn++) {
        usual = fmin(usual, frame_seconds(job, duel->usual));
        changed = fmin(changed, frame_seconds(job, frame));
    }
    duel->search->usual_seconds = fmin(duel->search->usual_seconds, usual);
    duel->ratio = fmax(duel->ratio, changed / usual);
}

static void add_challenger(Job *job, Frame *frame)
{
    Duel *duel = frame->data;
    duel->usual = frame;
    with_frame(job, frame_for(duel->search, &duel->engine, time_in_turns, duel));
}

static void run_duels(Job *job, void *data)
{
    Duel *duel = data;
    const Search *search = duel->search;
    with_frame(job, frame_for(search, &duel->engine, check_bits, duel));
    for (int i = 0; i < DUELS && duel->ratio < GAIN * search->ratio; i++)
        with_frame(job, frame_for(search, &search->usual, add_challenger, duel));
}

/* Many choices give the same code. */
static uint64_t fingerprint(Job *job, const Engine *engine)
{
    Text code = {job};
    function_print(&code, engine->module.kernels.at->variants.at[0]);
    return text_hash(text_string(&code));
}

static bool improves(Job *job, Search *search, const Record *change)
{
    Tuning trial = search->best;
    trial.records.capacity = 0; /* so that pushing copies */
    PUSH(job, trial.records, *change);
    Mark mark = job_mark(job);
    Duel duel = {search, change, compile_with(job, search, &trial)};
    uint64_t code = fingerprint(job, &duel.engine);
    bool fresh = !map_find(&search->seen, &code, sizeof code);
    if (fresh) with_engines(job, (Engines){&duel.engine, 1}, run_duels, &duel);
    job_release(job, mark);
    search->timed += first_time(map_slot(job, &search->seen, &code, sizeof code));
    if (!fresh || duel.ratio >= GAIN * search->ratio) return false;
    search->best = trial;
    search->ratio = duel.ratio;
    fprintf(stderr, "  %.2fx with %s\n", 1 / duel.ratio, change->choice);
    return true;
}

/* Also drops the best's records that later ones have made idle. */
static Alternatives alternatives_to_best(Job *job, Search *search)
{
    Alternatives alternatives = {0};
    Tuning *best = &search->best;
    EACH(record, best->records) record->used = false;
    compile_with(job, search, &(Tuning){best->records, .alternatives = &alternatives});
    int kept = 0;
    EACH(record, best->records)
        if (record->used) best->records.at[kept++] = *record;
    best->records.count = kept;
    return alternatives;
}

static const Record *most_promising(Job *job, Search *search, Alternatives alternatives)
{
    for (;;) {
        Alternative *next = NULL;
        EACH(alternative, alternatives)
            if (alternative->promise > (next ? next->promise : 0)) next = alternative;
        if (!next) return NULL;
        next->promise = 0;
        const char *name = formatted(job, "%s %s", next->record.nest, next->record.choice);
        if (first_time(map_string_slot(job, &search->tried, name))) return &next->record;
    }
}

static void search_kernel(Job *job, void *data)
{
    Search *search = data;
    search->inputs = try_samples(job, frame_for(search, &search->usual, NULL, NULL), true, &search->expected);
    if (search->expected.status != KILN_OK) return;

    uint64_t code = fingerprint(job, &search->usual);
    first_time(map_slot(job, &search->seen, &code, sizeof code));
    Alternatives alternatives = alternatives_to_best(job, search);
    for (const Record *change;
         seconds_now() < search->deadline && (change = most_promising(job, search, alternatives));)
        if (improves(job, search, change)) alternatives = alternatives_to_best(job, search);
}

static void tune_kernel(Job *job, Search *search, Text *file)
{
    search->usual = compile_with(job, search, NULL);
    with_engines(job, (Engines){&search->usual, 1}, search_kernel, search);
    const char *outcome = formatted(job, "the default is the best of %d schedules timed", search->timed + 1);
    if (search->ratio < 1)
        outcome = formatted(job, "%.2f times as fast as the default's %s, the best of %d schedules timed",
                            1 / search->ratio, readable_time(job, search->usual_seconds), search->timed + 1);
    if (search->expected.status != KILN_OK)
        outcome = "not tuned, since no sample had all its indices in range";
    fprintf(stderr, "  %s\n", outcome);
    put(file, "\n# %s on %s: %s\n", search->request->options.only, search->target.at[0]->name, outcome);
    write_records(file, &search->best);
}

typedef struct {
    const char *name;
    Text text;
} File;

static void stage_file(Staging *staging, void *data)
{
    const File *file = data;
    stage_text(staging, file->name, &file->text);
}

/* Fails as writing would, but leaves the file alone. */
static void try_staging(Staging *staging, void *data)
{
    stage_file(staging, data);
    staging->outputs.count = 0;
}

bool command_tune(Job *job, Request *request)
{
    Backend backend = backend_to_use(request);
    if (request->outputs.count != 1) FAIL_USAGE(job, request, "kiln tune needs one -o FILE");
    if (backend != BACKEND_C && backend != BACKEND_LLVM)
        FAIL_USAGE(job, request, "kiln tune takes --backend c or llvm");
    Targets targets = targets_to_run(job, request);
    Module plan = compile_request(job, request, BACKEND_INTERP, targets).module;
    File file = {request->outputs.at[0], {job}};
    write_tuning_heading(&file.text);
    with_staging(job, try_staging, &file);

    double end = seconds_now() + request->seconds;
    int total = targets.count * plan.kernels.count, threads = threads_to_use(request);
    for (int done = 0; done < total; done++) {
        request->options.only = plan.kernels.at[done / targets.count].graph->signature.name;
        Targets target = {&targets.at[done % targets.count], 1};
        fprintf(stderr, "[%d/%d] %s on %s\n", done + 1, total, request->options.only, target.at[0]->name);
        double now = seconds_now(), deadline = now + (end - now) / (total - done);
        if (now >= end) {
            fputs("  not tuned, since the time is up\n", stderr);
            continue;
        }
        Search search = {
            request, target, threads, deadline, {backend}, .ratio = 1, .usual_seconds = INFINITY};
        Mark mark = job_mark(job);
        Text records = {job};
        tune_kernel(job, &search, &records);
        char *kept = strdup(text_string(&records));
        if (!kept) fail(job, NOWHERE, "out of memory");
        job_release(job, mark); /* the samples are as large as the kernel's arguments */
        put(&file.text, "%s", kept);
        free(kept);
    }
    with_staging(job, stage_file, &file);
    return true;
}
