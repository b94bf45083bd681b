/* One walk over the block, which notes what is made inside it and lists what is used but was not. */
#include "backends/captures.h"

#include "ir/map.h"

typedef struct {
    Job *job;
    Map seen; /* values and buffers that are made inside, or already listed */
    Captures found;
} Walk;

static int address_count(const Instr *instr)
{
    if (instr->kind == INSTR_CALL) return instr->callee->parameters.count;
    return instr->source ? 2 : instr->address.buffer != NULL;
}

static const Address *address_at(const Instr *instr, int n)
{
    if (instr->kind == INSTR_CALL) return &instr->pointers[n];
    return n ? instr->source : &instr->address;
}

void each_operand(const Instr *instr, void (*visit)(Instr *operand, void *data), void *data)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (instr->args[i]) visit(instr->args[i], data);
    for (int n = 0; n < address_count(instr); n++) {
        EACH(term, address_at(instr, n)->terms) {
            visit(term->index, data);
            if (term->scale) visit(term->scale, data);
        }
    }
}

static bool first_sight(Walk *walk, const void *object)
{
    void **slot = map_pointer_slot(walk->job, &walk->seen, object);
    bool first = !*slot;
    *slot = walk;
    return first;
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
    for (int n = 0; n < address_count(instr); n++) {
        const Buffer *buffer = address_at(instr, n)->buffer;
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
