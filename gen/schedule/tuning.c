#include "gen/schedule/tuning.h"

#include "gen/schedule/search.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_DESCRIBED = 4, MOST_RANDOM_MOVES = 4 };

struct Tuner {
    Job *job;
    Tuning *tuning;
    const Target *target;
    const char *subject;
    Map strategies, tilings; /* a nest's description -> Record */
    uint64_t random;
};

static const char *subject_of(Job *job, const char *kernel, const Target *target)
{
    return formatted(job, "kernel %s on %s", kernel, target->name);
}

Tuner *tuner_start(Job *job, Tuning *tuning, const char *kernel, const Target *target)
{
    Tuner *tuner = NEW(job, Tuner);
    *tuner = (Tuner){job, tuning, target, subject_of(job, kernel, target)};
    tuner->random = tuning->random << 32 ^ text_hash(tuner->subject);
    EACH(record, tuning->records) {
        if (strcmp(record->subject, tuner->subject) != 0) continue;
        record->reached = true;
        Map *map = *record->choice == 's' ? &tuner->strategies : &tuner->tilings;
        Record **slot = (Record **)map_string_slot(job, map, record->nest);
        if (*slot) (*slot)->reached = false;
        *slot = record;
    }
    return tuner;
}

const Target *target_as_tuned(Job *job, const Tuning *tuning, const Target *target)
{
    if (!tuning || !tuning->random) return target;
    int halvings = (int)(tuning->random / 2 % 4);
    Target *shrunk = duplicate(job, target, 1, sizeof *target);
    shrunk->l1_bytes >>= halvings;
    shrunk->l2_bytes >>= 2 * halvings;
    shrunk->l3_bytes >>= 3 * halvings;
    return shrunk;
}

static int random_below(Tuner *tuner, int count)
{
    tuner->random = tuner->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((tuner->random >> 33) % (uint64_t)count);
}

/* "nest 64x32, dot over 16; strides 16, 0, 1; 0, 1, 32; 32, 1, 0; id 0c5e71aa" */
static const char *describe(Job *job, const Nest *nest)
{
    Text text = {job};
    put(&text, "nest %s", nest->kept ? "" : "1");
    for (int axis = 0; axis < nest->rank; axis++) {
        if (axis == nest->kept) put(&text, ", %s over ", fold_name(nest->fold.kind));
        put(&text, "%s%" PRId64, axis && axis != nest->kept ? "x" : "", nest->extents[axis]);
    }
    int described = 0;
    EACH(expr, nest->exprs) {
        if (!expr->access || !nest->rank || described == MOST_DESCRIBED) continue;
        put(&text, described++ ? "; " : "; strides ");
        put_integers(&text, expr->access->strides, nest->rank);
    }
    put(&text, "; id %08" PRIx32, text_hash(nest_key(job, nest)));
    return text_string(&text);
}

static void suggest(Tuner *tuner, const char *nest, const char *choice, double promise)
{
    PUSH(tuner->job, *tuner->tuning->alternatives, (Alternative){{tuner->subject, nest, choice}, promise});
}

/* The first strategy is the nest as it is. */
Offers tune_offers(Tuner *tuner, const Nest *nest, Offers offers)
{
    if (!offers.count) return offers;
    const char *description = describe(tuner->job, nest);
    Record *record = map_find_string(&tuner->strategies, description);
    int count = offers.count + 1, chosen = tuner->tuning->random ? random_below(tuner, count) : -1;
    for (int i = 0; i < count; i++) {
        const char *choice = formatted(tuner->job, "strategy %d of %d", i + 1, count);
        if (tuner->tuning->alternatives) suggest(tuner, description, choice, INFINITY);
        if (!record || strcmp(record->choice, choice) != 0) continue;
        record->used = true;
        chosen = i;
    }
    if (chosen <= 0) return chosen < 0 ? offers : (Offers){0};
    offers.at[chosen - 1].certain = true;
    return (Offers){&offers.at[chosen - 1], 1, 1};
}

typedef struct {
    Tuner *tuner;
    const Nest *nest;
    Tiling tiling;
    Candidates found;
} Neighbourhood;

static void keep_if_legal(Neighbourhood *n)
{
    if (tiling_is_legal(n->tuner->job, n->tuner->target, n->nest, &n->tiling))
        PUSH(n->tuner->job, n->found, (Candidate){n->tiling});
}

static void vary(Neighbourhood *n, int *field, int value)
{
    int old = *field;
    *field = value;
    if (value != old) keep_if_legal(n);
    *field = old;
}

/* The legal tilings that differ in one field. */
static Candidates neighbours(Tuner *tuner, const Nest *nest, const Tiling *centre)
{
    Neighbourhood n = {tuner, nest, *centre};
    Tiling *tiling = &n.tiling;
    for (int axis = nest->kept - 1; axis >= 0; axis--)
        if (tiling->sizes[axis] < nest->extents[axis]) vary(&n, &tiling->innermost, axis);
    if (nest->rank > nest->kept) {
        vary(&n, &tiling->unroll, 2 * tiling->unroll);
        vary(&n, &tiling->unroll, tiling->unroll / 2);
    }
    for (int axis = nest->rank - 1; axis >= 0; axis--) {
        int size = tiling->sizes[axis];
        vary(&n, &tiling->sizes[axis], (int)MIN(2L * size, nest->extents[axis]));
        vary(&n, &tiling->sizes[axis], size / 2);
        if (size > 2 && size < 8) vary(&n, &tiling->sizes[axis], size - 1);
        if (size > 1 && size < 8) vary(&n, &tiling->sizes[axis], size + 1);
    }
    if (!tiling->run_axes) return n.found;
    vary(&n, &tiling->vector_bytes, tiling->vector_bytes / 2);
    for (tiling->edge = EDGE_OVERLAP; tiling->edge <= EDGE_HALVES; tiling->edge++)
        if (tiling->edge != centre->edge) keep_if_legal(&n);
    return n.found;
}

static const Tiling *random_tiling(Tuner *tuner, const Nest *nest)
{
    Job *job = tuner->job;
    Candidates choices = propose_tilings(job, tuner->target, nest, traffic_of(job, tuner->target, nest));
    const Tiling *tiling = NULL;
    for (int moves = random_below(tuner, MOST_RANDOM_MOVES + 1); moves >= 0 && choices.count; moves--) {
        tiling = &choices.at[random_below(tuner, choices.count)].tiling;
        choices = neighbours(tuner, nest, tiling);
    }
    return tiling;
}

static const char *choice_of(Job *job, const Nest *nest, const Tiling *tiling)
{
    Text choice = {job};
    tiling_print(&choice, nest, tiling);
    return text_string(&choice);
}

/* Each is less promising than the one before. */
static void suggest_tilings(Tuner *tuner, const Nest *nest, Candidates candidates, double cycles)
{
    const char *description = describe(tuner->job, nest);
    for (int i = 0; i < candidates.count; i++) {
        suggest(tuner, description, choice_of(tuner->job, nest, &candidates.at[i].tiling), cycles / (i + 1));
    }
}

static const Tiling *recorded_tiling(Tuner *tuner, const Nest *nest, Record *record)
{
    Tiling *tiling = NEW(tuner->job, Tiling);
    if (!tiling_read(record->choice, nest->rank, tiling))
        fail(tuner->job, record->place,
             "expected a size for each of the nest's %d axes, in a line like: tile 4x16x1, lanes along 1, "
             "32 bytes, edge mask, unroll 2, innermost 1",
             nest->rank);
    if (!tiling_is_legal(tuner->job, tuner->target, nest, tiling))
        fail(tuner->job, record->place,
             "this tile does not suit its nest on %s: remove it, or run kiln tune again",
             tuner->target->name);
    record->used = true;
    return tiling;
}

static void tune_steps(Tuner *tuner, Steps steps, double repeats)
{
    EACH(step, steps) {
        double inside = 0;
        EACH(inner, step->body) inside += inner->cycles;
        tune_steps(tuner, step->body, repeats * step->cycles / fmax(1, inside));
        if (step->kind != STEP_NEST || !step->tiling) continue;
        const Nest *nest = step->nest;
        const char *description = describe(tuner->job, nest);
        Record *record = map_find_string(&tuner->tilings, description);
        if (record) step->tiling = recorded_tiling(tuner, nest, record);
        if (tuner->tuning->random) step->tiling = random_tiling(tuner, nest);
        if (!tuner->tuning->alternatives) continue;
        suggest_tilings(tuner, nest, rank_tilings(tuner->job, tuner->target, nest, true),
                        repeats * step->cycles);
        suggest_tilings(tuner, nest, neighbours(tuner, nest, step->tiling), repeats * step->cycles / 2);
    }
}

void tune_tilings(Tuner *tuner, Steps scheduled)
{
    tune_steps(tuner, scheduled, 1);
}

static void record_tilings(Job *job, const char *subject, Steps steps, Tuning *tuning)
{
    EACH(step, steps) {
        record_tilings(job, subject, step->body, tuning);
        if (!step->tiling) continue;
        Record record = {subject, describe(job, step->nest), choice_of(job, step->nest, step->tiling)};
        PUSH(job, tuning->records, record);
    }
}

void print_tilings(Text *out, const char *kernel, const Target *target, Steps scheduled)
{
    Tuning tuning = {0};
    record_tilings(out->job, subject_of(out->job, kernel, target), scheduled, &tuning);
    write_tuning_heading(out);
    write_records(out, &tuning);
}
