/* Follows every cell of a well-formed function, a whole loop at a time.
 *
 * A loop's passes are cut into stretches in which every WHEN has one answer, and the body is walked once
 * for each. So the open indices always range over a box, and bounds are plain interval arithmetic.
 *
 * What one pass does to a buffer is a footprint: exact sets of cells, relative to the open indices times
 * some strides. When a stretch ends, its footprints are swept along its index and become part of the
 * enclosing pass. A read that no earlier write explains travels outwards like this until one does; it is
 * a fault if it reaches the block where its buffer begins. */
#include "ir/cells.h"
#include "ir/map.h"
#include "ir/verify.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DEPTH = 320 };

typedef struct Pass Pass;

/* A buffer, from one declaration on. */
typedef struct {
    const Buffer *buffer;
    const Pass *home;
    const Pass *full_in; /* while that pass is open, every cell holds a value */
    bool has_gaps;
} Storage;

typedef struct Footprint {
    struct Footprint *sibling; /* of the same storage, with other strides */
    Storage *storage;
    const int64_t *strides; /* one for each open loop */
    Pile needed;            /* read, and not yet written by the pass itself */
    Pile written;           /* for certain */
    Pile touched, changed;  /* perhaps; kept only for tasks and for gaps */
} Footprint;

struct Pass {
    int depth;
    bool open, in_task;
    LIST(Footprint *) footprints;
    Map by_storage;
};

/* An index is `first` plus the number of the pass of the loop open at `depth`. */
typedef struct {
    int64_t first;
    int depth;
    bool known, unbounded;
} Index;

/* The kernel, or one call of a routine. */
typedef struct Activation {
    Index *indices; /* by id */
    const Instr *call;
    const struct Activation *caller;
} Activation;

/* Where an address points: at `offset`, plus the open loops' passes times `strides`, plus any of
 * `choices`, which stand for checked indices. */
typedef struct {
    Storage *storage;
    int64_t offset, strides[MAX_DEPTH];
    LIST(Term) choices;
    int64_t lowest, highest;
} Position;

typedef struct {
    Job *job;
    const char *name;
    bool enumerate;
    const Instr *instr; /* for messages */
    const Activation *activation;
    Map storages;
    Pass *pass, *root;
    int64_t counts[MAX_DEPTH]; /* of the open stretches */
    Position position;
} Verifier;

static void walk_block(Verifier *v, Block block);

static _Noreturn void refute(const Verifier *v, const Storage *storage, int64_t cell, const char *fault)
{
    const Argument *argument = storage->buffer->argument;
    const Instr *call = v->activation->call;
    Text where = {v->job};
    put(&where, "%s", v->name);
    if (call) put(&where, ", at %%%d, in %s", call->id, call->callee->name);
    if (v->instr) put(&where, ", at %%%d", v->instr->id);
    fail_internal(v->job, "%s: cell %" PRId64 " of %s (%s[%" PRId64 "]) %s", text_string(&where), cell,
                  argument ? argument->name : "a buffer", type_name(storage->buffer->type),
                  storage->buffer->cells, fault);
}

static void require_none(const Verifier *v, const Storage *storage, Cells cells, const char *fault)
{
    if (cells.count) refute(v, storage, cells.at->start, fault);
}

/* Footprints */

static Footprint *footprints_of(const Pass *pass, const Storage *storage)
{
    return map_find_pointer(&pass->by_storage, storage);
}

static Footprint *footprint_in(Job *job, Pass *pass, Storage *storage, const int64_t *strides)
{
    Footprint **first = (Footprint **)map_pointer_slot(job, &pass->by_storage, storage);
    for (Footprint *f = *first; f; f = f->sibling)
        if (memcmp(f->strides, strides, (size_t)pass->depth * sizeof *strides) == 0) return f;
    *first = CLONE(job, &((Footprint){*first, storage, CLONE(job, strides, pass->depth)}), 1);
    PUSH(job, pass->footprints, *first);
    return *first;
}

/* Where `cells`, which move with the strides of `from`, can lie relative to those of `to`. */
static Cells seen_from(const Verifier *v, const Footprint *to, const Footprint *from, Cells cells, int depth)
{
    for (int d = 0; d < depth; d++)
        cells = cells_swept(v->job, cells, from->strides[d] - to->strides[d], 0, v->counts[d]);
    return cells;
}

static bool is_full(const Storage *storage)
{
    return storage->full_in && storage->full_in->open;
}

static void add_needed(Verifier *v, Footprint *f, Cells cells)
{
    if (is_full(f->storage)) return;
    cells = cells_without_pile(v->job, cells, &f->written);
    for (Footprint *other = footprints_of(v->pass, f->storage); other && cells.count;
         other = other->sibling) {
        if (other == f || !other->written.count) continue;
        Cells reach = seen_from(v, other, f, cells, v->pass->depth);
        if (!cells_without_pile(v->job, reach, &other->written).count) return;
    }
    if (f->storage->home == v->pass) require_none(v, f->storage, cells, "may be read before it is written");
    pile_add(v->job, &f->needed, cells);
}

static void add_written(Verifier *v, Footprint *f, Cells cells)
{
    if (is_full(f->storage) || !cells.count) return;
    pile_add(v->job, &f->written, cells);
    /* A run as long as the buffer cannot move and stay in bounds. */
    const Run *run = LAST(f->written).at;
    if (!run->period && run->end - run->start == f->storage->buffer->cells) f->storage->full_in = v->pass;
}

/* Accesses */

static Storage *begin_storage(Verifier *v, const Buffer *buffer, Pass *home)
{
    Storage *storage = CLONE(v->job, &((Storage){buffer, home}), 1);
    *map_pointer_slot(v->job, &v->storages, buffer) = storage;
    if (buffer->kind != BUFFER_RESULT && buffer->kind != BUFFER_TEMPORARY) storage->full_in = home;
    storage->has_gaps = buffer_has_gaps(buffer);
    return storage;
}

/* a + b * c, if that is far enough from overflow for sums of a few to be safe. */
static int64_t multiply_add(const Verifier *v, int64_t a, int64_t b, int64_t c)
{
    int64_t sum = 0;
    if (__builtin_mul_overflow(b, c, &sum) || __builtin_add_overflow(a, sum, &sum) || sum > INT64_MAX / 16 ||
        sum < INT64_MIN / 16)
        fail_internal(v->job, "%s, at %%%d: an address is far out of bounds", v->name, v->instr->id);
    return sum;
}

static void add_address(Verifier *v, const Activation *activation, const Address *address, Position *p)
{
    p->offset = multiply_add(v, p->offset, address->offset, 1);
    EACH(term, address->terms) {
        int64_t stride =
            multiply_add(v, 0, term->stride, term->scale ? activation->indices[term->scale->id].first : 1);
        Index index = activation->indices[term->index->id];
        if (index.unbounded)
            fail_internal(v->job, "%s, at %%%d: an address uses an index without a bound", v->name,
                          v->instr->id);
        if (term->index->kind == INSTR_CHECK) PUSH(v->job, p->choices, (Term){term->index, stride});
        p->offset = multiply_add(v, p->offset, index.first, stride);
        if (term->index->kind == INSTR_LOOP && v->counts[index.depth] > 1)
            p->strides[index.depth] = multiply_add(v, p->strides[index.depth], stride, 1);
    }
    if (activation->call) {
        int parameter = 0;
        while (activation->call->callee->parameters.at[parameter] != address->buffer) parameter++;
        add_address(v, activation->caller, &activation->call->pointers[parameter], p);
        return;
    }
    p->storage = map_find_pointer(&v->storages, address->buffer);
    if (!p->storage) p->storage = begin_storage(v, address->buffer, v->root); /* a constant */
}

static void spread(const Verifier *v, Position *p, int64_t stride, int64_t count)
{
    int64_t *bound = stride < 0 ? &p->lowest : &p->highest;
    *bound = multiply_add(v, *bound, stride, count - 1);
}

/* Finds `count` cells at an address, and proves them in bounds. NULL if there are none to find. */
static const Position *locate(Verifier *v, const Address *address, int64_t count)
{
    Position *p = &v->position;
    p->offset = p->choices.count = 0;
    memset(p->strides, 0, (size_t)v->pass->depth * sizeof *p->strides);
    add_address(v, v->activation, address, p);
    EACH(choice, p->choices)
        if (choice->index->count == 0) return NULL; /* no index gets past that check */
    if (count == 0) return NULL;
    p->lowest = p->highest = p->offset;
    spread(v, p, 1, count);
    for (int d = 0; d < v->pass->depth; d++) spread(v, p, p->strides[d], v->counts[d]);
    EACH(choice, p->choices) spread(v, p, choice->stride, choice->index->count);
    if (p->lowest < 0 || p->highest >= p->storage->buffer->cells)
        refute(v, p->storage, p->lowest < 0 ? p->lowest : p->highest, "is out of bounds");
    return p;
}

static void walk_access(Verifier *v, const Address *address, int64_t count, bool store)
{
    const Position *p = locate(v, address, count);
    if (!p) return;
    Storage *storage = p->storage;
    bool shared = v->pass->in_task && !storage->home->in_task && !buffer_is_read_only(storage->buffer);
    if (is_full(storage) && !shared && !storage->has_gaps) return;

    Cells cells = cells_range(v->job, p->offset, p->offset + count);
    EACH(choice, p->choices) cells = cells_swept(v->job, cells, choice->stride, 0, choice->index->count);
    Footprint *f = footprint_in(v->job, v->pass, storage, p->strides);
    if (!store) add_needed(v, f, cells);
    if (store && !p->choices.count) add_written(v, f, cells);
    if (shared || storage->has_gaps) pile_add(v->job, &f->touched, cells);
    if (shared && store) pile_add(v->job, &f->changed, cells);
}

/* A stream copies in no particular order, so its two sides must lie apart. */
static void walk_stream(Verifier *v, const Instr *stream)
{
    const Position *p = locate(v, stream->source, stream->count);
    const Storage *source = p ? p->storage : NULL;
    int64_t lowest = v->position.lowest, highest = v->position.highest;
    p = locate(v, &stream->address, stream->count);
    if (p && p->storage == source && MAX(lowest, p->lowest) <= MIN(highest, p->highest))
        refute(v, source, MAX(lowest, p->lowest), "may be on both sides of a stream");
    walk_access(v, stream->source, stream->count, false);
    walk_access(v, &stream->address, stream->count, true);
}

/* Loops */

/* What `count` passes need from before the first, if each needs and writes these. Two overlapping
 * halves make the whole. */
static Cells needed_by_passes(Job *job, Cells needed, Cells written, int64_t stride, int64_t count)
{
    if (count == 1 || !needed.count) return needed;
    Cells half = needed_by_passes(job, needed, written, stride, count - count / 2);
    Cells later = cells_shifted(job, half, stride * (count / 2));
    return cells_union(job, half, cells_without(job, later, cells_swept(job, written, stride, 0, count / 2)));
}

static Cells needed_by_stretch(Job *job, Footprint *f, int64_t stride, int64_t count)
{
    Cells needed = pile_cells(job, &f->needed), written = pile_cells(job, &f->written);
    if (!needed.count || stride == 0) return needed;
    Cells carried = cells_common(job, needed, cells_swept(job, written, -stride, 1, count));
    return cells_union(job, cells_swept(job, cells_without(job, needed, carried), stride, 0, count),
                       needed_by_passes(job, carried, written, stride, count));
}

static Cells swept_pile(const Verifier *v, const Footprint *f, Pile *pile, int depth)
{
    return cells_swept(v->job, pile_cells(v->job, pile), f->strides[depth], 0, v->counts[depth]);
}

/* Adds a finished stretch to the open pass. Its writes count only if it is `certain` to run. */
static void absorb(Verifier *v, const Pass *stretch, bool certain)
{
    Job *job = v->job;
    int depth = v->pass->depth;
    EACH(each, stretch->footprints) {
        Footprint *f = *each;
        if (!f->needed.count) continue;
        add_needed(v, footprint_in(job, v->pass, f->storage, f->strides),
                   needed_by_stretch(job, f, f->strides[depth], v->counts[depth]));
    }
    EACH(each, stretch->footprints) {
        Footprint *f = *each;
        if (f->storage->home == stretch) continue;
        Footprint *outer = footprint_in(job, v->pass, f->storage, f->strides);
        if (certain) add_written(v, outer, swept_pile(v, f, &f->written, depth));
        if (v->pass->in_task || f->storage->has_gaps)
            pile_add(job, &outer->touched, swept_pile(v, f, &f->touched, depth));
        if (v->pass->in_task) pile_add(job, &outer->changed, swept_pile(v, f, &f->changed, depth));
    }
}

static void require_no_race(const Verifier *v, const Storage *storage, Cells mine, Cells theirs)
{
    require_none(v, storage, cells_common(v->job, mine, theirs),
                 "may be written by one task and used by another");
}

static void separate_passes(Verifier *v, const Pass *stretch)
{
    Job *job = v->job;
    int depth = v->pass->depth;
    int64_t count = v->counts[depth];
    EACH(each, stretch->footprints) {
        Footprint *f = *each;
        Cells changed = pile_cells(job, &f->changed);
        for (Footprint *g = footprints_of(stretch, f->storage); g && changed.count; g = g->sibling) {
            Cells touched = seen_from(v, f, g, pile_cells(job, &g->touched), depth);
            int64_t mine = f->strides[depth], theirs = g->strides[depth];
            /* With equal strides, only the distance between two passes matters. */
            int64_t firsts = mine == theirs ? 1 : count - 1;
            require_no_race(v, f->storage, cells_swept(job, changed, mine, 0, firsts),
                            cells_swept(job, touched, theirs, 1, count));
            require_no_race(v, f->storage, cells_swept(job, changed, mine, 1, count),
                            cells_swept(job, touched, theirs, 0, firsts));
        }
    }
}

/* `earlier` gathers what the loop's earlier stretches did. */
static void separate_stretches(Verifier *v, const Pass *stretch, Pass *earlier)
{
    Job *job = v->job;
    int depth = earlier->depth;
    EACH(each, stretch->footprints) {
        Footprint *f = *each;
        for (Footprint *g = footprints_of(earlier, f->storage); g; g = g->sibling) {
            Cells touched = seen_from(v, g, f, swept_pile(v, f, &f->touched, depth), depth);
            Cells changed = seen_from(v, g, f, swept_pile(v, f, &f->changed, depth), depth);
            EACH(part, g->changed) require_no_race(v, f->storage, touched, *part);
            EACH(part, g->touched) require_no_race(v, f->storage, changed, *part);
        }
    }
    EACH(each, stretch->footprints) {
        Footprint *f = *each, *g = footprint_in(job, earlier, f->storage, f->strides);
        pile_add(job, &g->touched, swept_pile(v, f, &f->touched, depth));
        pile_add(job, &g->changed, swept_pile(v, f, &f->changed, depth));
    }
}

static bool holds(const Verifier *v, const Instr *when)
{
    int64_t index = v->activation->indices[when->args[0]->id].first;
    return when->first <= index && index < when->count;
}

/* The first pass of `loop` before `end` at which a WHEN that can be reached changes its answer. */
static int64_t stretch_end(const Verifier *v, Block block, const Instr *loop, int64_t end)
{
    const Index *indices = v->activation->indices;
    EACH(each, block) {
        const Instr *instr = *each;
        if (instr->kind == INSTR_WHEN && instr->args[0] == loop) {
            if (instr->first > indices[loop->id].first) end = MIN(end, instr->first);
            if (instr->count > indices[loop->id].first) end = MIN(end, instr->count);
        }
        if (instr->kind == INSTR_WHEN && indices[instr->args[0]->id].known && !holds(v, instr)) continue;
        if (instr->body.count) end = stretch_end(v, instr->body, loop, end);
    }
    return end;
}

static void walk_loop(Verifier *v, const Instr *loop)
{
    Pass *outer = v->pass, earlier = {outer->depth};
    if (outer->depth == MAX_DEPTH) fail_internal(v->job, "%s: loops nest too deeply", v->name);
    const Instr *limit = loop->args[0];
    Index *indices = v->activation->indices;
    bool unbounded = limit && limit->kind != INSTR_INTEGER;
    int64_t count = unbounded ? INT64_MAX : limit ? indices[limit->id].first : loop->count;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        indices[loop->id] = (Index){first, outer->depth, true, unbounded};
        end = v->enumerate && !unbounded ? first + 1 : stretch_end(v, loop->body, loop, count);
        v->counts[outer->depth] = end - first;
        Pass *stretch = CLONE(v->job, &((Pass){outer->depth + 1, true, outer->in_task || loop->parallel}), 1);
        v->pass = stretch;
        walk_block(v, loop->body);
        stretch->open = false;
        v->pass = outer;
        v->instr = loop;
        if (loop->parallel) separate_passes(v, stretch);
        if (loop->parallel && end - first < count) separate_stretches(v, stretch, &earlier);
        absorb(v, stretch, !unbounded);
    }
    indices[loop->id].known = false;
}

static void walk_call(Verifier *v, const Instr *call)
{
    const Function *callee = call->callee;
    Activation activation = {NEW_ARRAY(v->job, Index, callee->id_count), call, v->activation};
    for (int i = 0; i < callee->integers.count; i++)
        activation.indices[callee->integers.at[i]->id].first = call->integers[i];
    v->activation = &activation;
    walk_block(v, callee->body);
    v->activation = activation.caller;
}

static void walk_block(Verifier *v, Block block)
{
    EACH(each, block) {
        const Instr *instr = v->instr = *each;
        switch (instr->kind) {
        case INSTR_LOAD:
        case INSTR_STORE: walk_access(v, &instr->address, instr->active, instr->kind == INSTR_STORE); break;
        case INSTR_STREAM: walk_stream(v, instr); break;
        case INSTR_DECLARE: begin_storage(v, instr->address.buffer, v->pass); break;
        case INSTR_LOOP: walk_loop(v, instr); break;
        case INSTR_WHEN:
            if (holds(v, instr)) walk_block(v, instr->body);
            break;
        case INSTR_CALL: walk_call(v, instr); break;
        case INSTR_CONSTANT:
        case INSTR_INTEGER:
        case INSTR_APPLY:
        case INSTR_SHUFFLE:
        case INSTR_PREFETCH:
        case INSTR_CHECK:
        case INSTR_CARRY: break;
        }
    }
}

static Cells cells_of(Job *job, const Storage *storage)
{
    if (!storage->has_gaps) return cells_range(job, 0, storage->buffer->cells);
    const Argument *argument = storage->buffer->argument;
    Cells cells = cells_range(job, 0, 1);
    for (int axis = argument->shape.rank - 1; axis >= 0; axis--)
        cells = cells_swept(job, cells, argument->strides[axis], 0, argument->shape.extents[axis]);
    return cells;
}

void verify_memory(Job *job, const char *name, const Function *function, bool enumerate)
{
    Pass root = {.open = true};
    Activation kernel = {NEW_ARRAY(job, Index, function->id_count)};
    Verifier v = {job, name, enumerate, .activation = &kernel, .pass = &root, .root = &root};
    EACH(parameter, function->parameters) begin_storage(&v, *parameter, &root);
    walk_block(&v, function->body);

    v.instr = NULL;
    EACH(parameter, function->parameters) {
        Storage *storage = map_find_pointer(&v.storages, *parameter);
        if (is_full(storage) && !storage->has_gaps) continue;
        Footprint *f = footprint_in(job, &root, storage, v.counts);
        Cells cells = cells_of(job, storage);
        require_none(&v, storage, cells_without(job, pile_cells(job, &f->touched), cells), "lies in a gap");
        if (!is_full(storage))
            require_none(&v, storage, cells_without_pile(job, cells, &f->written), "may be left unwritten");
    }
}
