#include "gen/schedule/schedule.h"

#include "gen/schedule/fuse.h"
#include "gen/schedule/peel.h"
#include "gen/schedule/ride.h"
#include "gen/schedule/search.h"
#include "gen/schedule/threads.h"
#include "gen/schedule/transform.h"
#include "gen/schedule/tuning.h"

static Strategy *const strategies[] = {offer_repacked_product, offer_streamed_fold, offer_fold_in_parts,
                                       offer_banded_product, offer_blocked_permutation};

/* A step waits for the stores of the one before, which a tiny kernel cannot hide. */
enum { HANDOVER_CYCLES = 12 };

typedef struct {
    Scheduler *scheduler;
    Job *job;
    Map uses; /* of each buffer, in the whole program */
} Walk;

static double cycles_of(Steps steps)
{
    double cycles = 0;
    EACH(step, steps) cycles += step->cycles;
    return cycles;
}

/* A WHEN counts for its share of the loop's passes. */
static void total_up(Step *step)
{
    double count = (double)step->counter->count;
    step->cycles = cycles_of(step->body) *
                   (step->kind == STEP_WHEN ? (double)(step->end - step->first) / count : MAX(1, count));
}

/* Routines miss the caches much as the likeliest tiling would. */
static double cycles_without_tiling(const Scheduler *scheduler, const Nest *nest)
{
    const Traffic *traffic = traffic_of(scheduler->job, scheduler->target, nest);
    Candidates likely = propose_tilings(scheduler->job, scheduler->target, nest, traffic);
    return overlapped(scheduler->untiled(scheduler->job, scheduler->target, nest),
                      traffic_cycles(traffic, &likely.at->tiling));
}

static void choose_tiling(Scheduler *scheduler, Step *step)
{
    Job *job = scheduler->job;
    const char *key = nest_key(job, step->nest);
    const Candidate **best = (const Candidate **)map_string_slot(job, &scheduler->tilings, key);
    if (!*best) *best = rank_tilings(job, scheduler->target, step->nest, false).at;
    step->tiling = &(*best)->tiling;
    step->cycles = (*best)->cycles;
}

static Steps with_tilings(Scheduler *scheduler, Steps steps)
{
    Steps result = {0};
    EACH(step, steps) {
        Steps parts = {0};
        if (step->kind == STEP_STREAM) {
            step->cycles = step->nest->rank ? (double)step->nest->extents[0] : 1;
        } else if (step->kind != STEP_NEST) {
            step->body = with_tilings(scheduler, step->body);
            total_up(step);
        } else if (scheduler->untiled) {
            step->cycles = cycles_without_tiling(scheduler, step->nest);
        } else {
            choose_tiling(scheduler, step);
            parts = peel_remainder(scheduler->job, step->nest);
            if (!parts.count) parts = peel_epilogue(scheduler->job, step->nest);
            EACH(part, parts) choose_tiling(scheduler, part);
        }
        append_steps(scheduler->job, &result,
                     parts.count && cycles_of(parts) < step->cycles ? parts : (Steps){step, 1});
    }
    return result;
}

static Steps schedule_nest(Scheduler *scheduler, const Step *step, Surroundings *around)
{
    Offers offers = {0};
    for (int i = 0; i < COUNT_OF(strategies); i++)
        strategies[i](scheduler->job, scheduler->target, step->nest, around, &offers);
    if (scheduler->tuner) offers = tune_offers(scheduler->tuner, step->nest, offers);
    bool certain = false;
    EACH(offer, offers) certain |= offer->certain;
    if (!certain)
        PUSH(scheduler->job, offers, (Offer){{duplicate(scheduler->job, step, 1, sizeof *step), 1, 1}});
    Offer best = {0};
    double least = 0;
    EACH(offer, offers) {
        if (certain && !offer->certain) continue;
        double cycles = cycles_of(offer->steps = with_tilings(scheduler, offer->steps));
        cycles += HANDOVER_CYCLES * (offer->steps.count - 1);
        if (around)
            cycles += cycles_of(offer->before = with_tilings(scheduler, offer->before)) /
                      (double)MAX(1, around->counter->count);
        cycles *= 1 - offer->unseen;
        if (best.steps.count && cycles > least) continue;
        best = *offer;
        least = cycles;
    }
    if (around) append_steps(scheduler->job, &around->before, best.before);
    return best.steps;
}

/* How far to look for groups. */
typedef enum { FUSE_ALL, FUSE_LOOPS, FUSE_NONE } Fusing;

static Steps schedule_steps(Walk *walk, Steps steps, const Map *local, Fusing fusing, Surroundings *around);

static Steps schedule_control(Walk *walk, const Step *step, const Map *local, Fusing fusing,
                              Surroundings *around)
{
    Step scheduled = *step;
    Surroundings inside = {step->counter};
    if (step->kind == STEP_LOOP) count_uses(walk->job, step->body, true, &inside.written);
    scheduled.body =
        schedule_steps(walk, step->body, local, fusing, step->kind == STEP_LOOP ? &inside : around);
    total_up(&scheduled);
    PUSH(walk->job, inside.before, scheduled);
    return inside.before;
}

/* The temporaries whose uses are all in the steps. */
static Map local_to(Walk *walk, Steps steps)
{
    Map here = {0}, local = {0};
    count_uses(walk->job, steps, false, &here);
    EACH(step, steps)
        for (int i = 0; step->nest && i < step->nest->exprs.count; i++) {
            const Access *access = step->nest->exprs.at[i].access;
            if (!access || access->buffer->kind != BUFFER_TEMPORARY) continue;
            int *count = map_find_pointer(&here, access->buffer);
            if (*count == *(const int *)map_find_pointer(&walk->uses, access->buffer))
                *map_pointer_slot(walk->job, &local, access->buffer) = count;
        }
    return local;
}

/* Routines take no riders, and work that threads could share is better left in independent pieces. */
static bool may_ride(const Scheduler *scheduler, double cycles)
{
    return !scheduler->untiled && !repays_threads(cycles);
}

static Steps schedule_group(Walk *walk, const Piece *piece, Surroundings *around)
{
    Steps best = {0}, best_before = {0};
    for (int across = 0; across <= (piece->across_size > 0); across++) {
        Map made = {0};
        Steps steps =
            run_by_tile(walk->job, &piece->group, across ? piece->across_size : piece->size, across, &made);
        if (around) count_uses(walk->job, steps, true, &around->written); /* its buffers are new */
        Surroundings trial = around ? *around : (Surroundings){0};
        trial.before.capacity = 0; /* so that pushing copies */
        steps = schedule_steps(walk, steps, &made, across ? FUSE_NONE : FUSE_LOOPS, around ? &trial : NULL);
        if (across && cycles_of(steps) >= cycles_of(best)) break;
        best = steps;
        best_before = trial.before;
    }
    if (may_ride(walk->scheduler, cycles_of(best))) {
        Steps staggered = with_tilings(walk->scheduler, run_staggered(walk->job, &piece->group));
        if (staggered.count && cycles_of(staggered) < cycles_of(best)) return staggered;
    }
    if (around) around->before = best_before;
    return best;
}

/* Lets one scheduled nest ride along with the next, if that is faster. */
static bool takes_rider(Scheduler *scheduler, const Step *rider, Step *fold)
{
    double apart = rider->cycles + fold->cycles + HANDOVER_CYCLES;
    if (!may_ride(scheduler, apart)) return false;
    Step both = {STEP_NEST, nest_with_rider(scheduler->job, rider->nest, fold->nest)};
    if (!both.nest) return false;
    choose_tiling(scheduler, &both);
    if (both.cycles >= apart) return false;
    *fold = both;
    return true;
}

/* `local` is NULL for steps as the plan gave them. */
static Steps schedule_steps(Walk *walk, Steps steps, const Map *local, Fusing fusing, Surroundings *around)
{
    Map own = local ? (Map){0} : local_to(walk, steps);
    Steps result = {0};
    Pieces pieces = find_groups(walk->job, walk->scheduler->target, steps,
                                local && fusing != FUSE_NONE ? local : &own, fusing != FUSE_ALL);
    const Nest *previous = NULL; /* if the last step of the result is just that */
    EACH(piece, pieces) {
        const Step *step = piece->step;
        Steps next = !step                     ? schedule_group(walk, piece, around)
                     : step->kind == STEP_NEST ? schedule_nest(walk->scheduler, step, around)
                                               : schedule_control(walk, step, local, fusing, around);
        const Nest *plain = step && next.count == 1 && next.at->nest == step->nest ? step->nest : NULL;
        if (previous && plain && takes_rider(walk->scheduler, &LAST(result), next.at)) result.count--;
        append_steps(walk->job, &result, next);
        previous = plain;
    }
    return result;
}

Program schedule_program(Scheduler *scheduler, const Program *program)
{
    Walk walk = {scheduler, scheduler->job};
    count_uses(walk.job, program->steps, false, &walk.uses);
    return (Program){program->arguments, schedule_steps(&walk, program->steps, NULL, FUSE_ALL, NULL)};
}

Program schedule_copies(Scheduler *scheduler, const Program *program)
{
    return (Program){program->arguments, with_tilings(scheduler, program->steps)};
}
