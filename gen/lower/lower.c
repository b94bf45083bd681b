#include "gen/lower/lower.h"

#include "gen/lower/forward.h"
#include "gen/lower/prefetch.h"
#include "gen/lower/tidy.h"
#include "gen/lower/tile.h"

#include <assert.h>

Instr *counter_value(Lowering *lowering, const Counter *counter)
{
    Builder *b = &lowering->builder;
    Instr **loop = (Instr **)map_pointer_slot(b->job, &lowering->counters, counter);
    /* A nest that is lowered alone, to see what it costs, has no loops around it. */
    if (*loop) return *loop;
    Instr stand_in = {INSTR_LOOP, b->function->id_count++, TYPE_I64, 1, .count = counter->count};
    return *loop = CLONE(b->job, &stand_in, 1);
}

Address access_address(Lowering *lowering, const Access *access, Instr *const *checks)
{
    Address address = {access->buffer, access->offset};
    EACH(shift, access->shifts) {
        assert(shift->counter || checks);
        Instr *index = shift->counter ? counter_value(lowering, shift->counter) : checks[shift->check];
        address = address_plus(lowering->builder.job, address, index, shift->stride);
    }
    return address;
}

static void lower_steps(Lowering *lowering, Steps steps);

static void lower_loop(Lowering *lowering, const Step *step)
{
    Builder *b = &lowering->builder;
    const Counter *counter = step->counter;
    Instr *limit = counter->limit ? build_load(b, (Address){counter->limit}, 1, 1) : NULL;
    Instr *loop = build_loop(b, counter->count, limit);
    loop->parallel = step->parallel;
    loop->followed = step->followed;
    *map_pointer_slot(b->job, &lowering->counters, counter) = loop;
    lower_steps(lowering, step->body);
    build_end(b);
}

static void lower_steps(Lowering *lowering, Steps steps)
{
    Builder *b = &lowering->builder;
    EACH(step, steps) {
        const Nest *nest = step->nest;
        switch (step->kind) {
        case STEP_NEST:
            if (lowering->first_choice && lowering->first_choice(lowering, nest, step->parallel)) break;
            build_forget(b);
            lower_tiles(lowering, nest, step->tiling ? step->tiling : scalar_tiling(b->job, nest),
                        step->parallel);
            break;
        case STEP_LOOP: lower_loop(lowering, step); break;
        case STEP_WHEN:
            build_when(b, counter_value(lowering, step->counter), step->first, step->end);
            lower_steps(lowering, step->body);
            build_end(b);
            break;
        case STEP_STREAM:
            build_stream(b, access_address(lowering, nest->exprs.at[1].access, NULL),
                         access_address(lowering, nest->exprs.at[0].access, NULL),
                         nest->rank ? nest->extents[0] : 1);
            break;
        }
    }
}

Function *lower_program(Job *job, const Target *target, const Program *program, NestLowerer *first_choice)
{
    Lowering lowering = {builder_start(job, target, program->arguments), .first_choice = first_choice};
    lower_steps(&lowering, program->steps);
    forward_stores(job, lowering.builder.function);
    tidy(job, lowering.builder.function);
    add_prefetches(job, lowering.builder.function);
    return lowering.builder.function;
}
