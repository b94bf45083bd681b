/* One walk over the block, which notes what is made inside it and lists what is used but was not. */
#include "backends/captures.h"

#include "ir/map.h"

typedef struct {
    Job *job;
    Map seen; /* values and buffers that are made inside, or already listed */
    Captures found;
} Walk;

static bool first_sight(Walk *walk, const void *object)
{
    return first_time(map_pointer_slot(walk->job, &walk->seen, object));
}

static void use_value(Instr *value, void *data)
{
    Walk *walk = data;
    Block *list = value->kind == INSTR_CONSTANT ? &walk->found.constants : &walk->found.values;
    if (first_sight(walk, value)) PUSH(walk->job, *list, value);
}

static void walk_instr(Walk *walk, const Instr *instr)
{
    Captures *found = &walk->found;
    found->instructions++;
    found->checks |= instr->kind == INSTR_CHECK;
    found->streams |= instr->kind == INSTR_STREAM;
    found->forks |= instr->parallel;
    found->declares_shared |= instr->kind == INSTR_DECLARE && instr->area == AREA_SHARED;
    found->declares_task |= instr->kind == INSTR_DECLARE && instr->area == AREA_TASK;

    first_sight(walk, instr);
    each_operand(instr, use_value, walk);
    for (int n = 0; n < instr_address_count(instr); n++) {
        const Buffer *buffer = instr_address(instr, n)->buffer;
        if (first_sight(walk, buffer) && instr->kind != INSTR_DECLARE && buffer->kind != BUFFER_CONSTANT)
            PUSH(walk->job, found->buffers, buffer);
    }
    EACH(carry, instr->carries) first_sight(walk, *carry);
    EACH(inner, instr->body) walk_instr(walk, *inner);
    EACH(carry, instr->carries) each_operand(*carry, use_value, walk);
}

Captures captures_of(Job *job, const Instr *loop)
{
    Walk walk = {job};
    walk_instr(&walk, loop);
    return walk.found;
}

Captures captures_of_block(Job *job, Block block)
{
    Walk walk = {job};
    EACH(instr, block) walk_instr(&walk, *instr);
    return walk.found;
}

Block parallel_nest(Job *job, Instr *loop)
{
    Block nest = {0};
    PUSH(job, nest, loop);
    while (loop->body.count == 1 && loop->body.at[0]->parallel) {
        loop = loop->body.at[0];
        PUSH(job, nest, loop);
    }
    return nest;
}
