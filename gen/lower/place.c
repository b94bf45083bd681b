/* One walk numbers the instructions and finds, for each temporary, the innermost block around its uses and
 * the instructions there that hold the first and the last. Scratch is then packed greedily, largest first:
 * each temporary takes the lowest gap among those that are live with it. */
#include "gen/lower/place.h"

#include "ir/map.h"

#include <stdlib.h>

enum {
    STACK_BYTES = 32 * 1024,
    /* Addresses that differ by a multiple of this compete for cache sets, and look alike to the store queue.
     */
    ALIAS_BYTES = 2048,
    ALIAS_PADDING = 5 * LINE_BYTES,
    PACKED_TOGETHER = 2048, /* packing is quadratic, so more temporaries go in layers of this many */
};

typedef struct Region Region;
typedef struct Temporary Temporary;
typedef LIST(Temporary *) Temporaries;

/* A block, as the walk saw it. */
struct Region {
    Block *block;
    Region *outer;
    int position; /* of its instruction in `outer` */
    int depth;
    bool in_task;
    int *times;           /* when each instruction starts, and the block ends */
    Temporaries declared; /* in order of first use */
};

struct Temporary {
    const Buffer *buffer;
    int number;
    Region *region;
    int first, last;
    bool used_in_task;
    int64_t bytes, offset;
    Area area;
};

typedef struct {
    Job *job;
    Map known;
    Temporaries all;
    LIST(Region *) regions;
    int time;
} Survey;

static void note_use(Survey *s, const Buffer *buffer, Region *region, int position)
{
    if (buffer->kind != BUFFER_TEMPORARY) return;
    Temporary **known = (Temporary **)map_pointer_slot(s->job, &s->known, buffer);
    if (!*known) {
        Temporary first = {buffer, s->all.count, region, position,
                           .bytes = round_up(buffer_bytes(buffer), LINE_BYTES)};
        *known = CLONE(s->job, &first, 1);
        PUSH(s->job, s->all, *known);
    }
    Temporary *temporary = *known;
    temporary->used_in_task |= region->in_task;
    while (temporary->region != region) {
        if (region->depth > temporary->region->depth) {
            position = region->position;
            region = region->outer;
        } else {
            temporary->first = temporary->region->position;
            temporary->region = temporary->region->outer;
        }
    }
    temporary->last = position;
}

static void walk(Survey *s, Region model)
{
    Region *region = CLONE(s->job, &model, 1);
    PUSH(s->job, s->regions, region);
    Block *block = region->block;
    region->times = NEW_ARRAY(s->job, int, block->count + 1);
    for (int i = 0; i < block->count; i++) {
        Instr *instr = block->at[i];
        region->times[i] = s->time++;
        for (int n = 0; n < instr_address_count(instr); n++)
            note_use(s, instr_address(instr, n)->buffer, region, i);
        if (instr->body.count)
            walk(s, (Region){&instr->body, region, i, region->depth + 1, region->in_task || instr->parallel});
    }
    region->times[block->count] = s->time;
}

static int smallest_first(const void *a, const void *b)
{
    const Temporary *x = *(Temporary *const *)a, *y = *(Temporary *const *)b;
    if (x->bytes != y->bytes) return x->bytes < y->bytes ? -1 : 1;
    if (x->region->depth != y->region->depth) return y->region->depth - x->region->depth;
    return y->number - x->number;
}

static bool ends_before(const Temporary *a, const Temporary *b)
{
    return a->region->times[a->last + 1] <= b->region->times[b->first];
}

/* `layer` is in order of offset, and stays so. */
static void put_in_lowest_gap(Job *job, Temporaries *layer, Temporary *temporary, int64_t floor)
{
    temporary->offset = floor;
    EACH(at, *layer) {
        const Temporary *other = *at;
        if (ends_before(other, temporary) || ends_before(temporary, other)) continue;
        if (temporary->offset + temporary->bytes <= other->offset) break;
        temporary->offset = MAX(temporary->offset, other->offset + other->bytes);
    }
    PUSH(job, *layer, temporary);
    for (int i = layer->count - 1; i > 0 && layer->at[i - 1]->offset > temporary->offset; i--) {
        layer->at[i] = layer->at[i - 1];
        layer->at[i - 1] = temporary;
    }
}

/* Returns the area's size. */
static int64_t pack(Job *job, Temporaries ascending, Area area)
{
    Temporaries layer = {0};
    int64_t floor = 0, top = 0;
    for (int i = ascending.count - 1; i >= 0; i--) {
        Temporary *temporary = ascending.at[i];
        if (temporary->area != area) continue;
        if (layer.count == PACKED_TOGETHER) {
            layer.count = 0;
            floor = top;
        }
        int64_t used = temporary->bytes;
        if (used % ALIAS_BYTES == 0) temporary->bytes += ALIAS_PADDING;
        put_in_lowest_gap(job, &layer, temporary, floor);
        top = MAX(top, temporary->offset + used);
    }
    return top;
}

static void declare(Job *job, Function *function, const Region *region)
{
    Block old = *region->block, new = {0};
    Temporary **next = region->declared.at, **end = next + region->declared.count;
    for (int i = 0; i < old.count; i++) {
        for (; next < end && (*next)->first == i; next++) {
            const Buffer *buffer = (*next)->buffer;
            Instr instr = {INSTR_DECLARE,       function->id_count++,  buffer->type,
                           .address = {buffer}, .area = (*next)->area, .offset = (*next)->offset};
            PUSH(job, new, CLONE(job, &instr, 1));
        }
        PUSH(job, new, old.at[i]);
    }
    *region->block = new;
}

void place_temporaries(Job *job, Function *function)
{
    Survey s = {job};
    walk(&s, (Region){&function->body});
    if (!s.all.count) return;
    EACH(temporary, s.all) PUSH(job, (*temporary)->region->declared, *temporary);

    qsort((void *)s.all.at, (size_t)s.all.count, sizeof(Temporary *), smallest_first);
    int64_t stack = 0;
    EACH(at, s.all) {
        Temporary *temporary = *at;
        bool in_task = temporary->region->in_task;
        int64_t bytes = temporary->bytes + (temporary->buffer->starts_page ? PAGE_BYTES : 0);
        if (in_task == temporary->used_in_task && stack + bytes <= STACK_BYTES) {
            temporary->area = AREA_STACK;
            stack += bytes;
        } else {
            temporary->area = in_task ? AREA_TASK : AREA_SHARED;
        }
    }
    function->shared_bytes = pack(job, s.all, AREA_SHARED);
    function->task_bytes = pack(job, s.all, AREA_TASK);
    EACH(region, s.regions)
        if ((*region)->declared.count) declare(job, function, *region);
}
