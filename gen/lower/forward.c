/* A processor hands a load its cells from one pending store, after about ten cycles. A load that needs two
 * of them waits until both have reached the cache, which is what rows of 6 or 20 cells keep asking for. */
#include "gen/lower/forward.h"

#include "gen/lower/gather.h"

enum {
    PENDING = 256, /* instructions after which a store has reached the cache */
    NEARBY = 48,   /* and within which its value is likely to be in a register still */
    MOST_SHUFFLES = 3,
};

typedef struct {
    Job *job;
    Builder builder;      /* makes new instructions, which then move to their blocks */
    Instr **replacements; /* by id, for the loads that were there at first */
    int original_ids;
    Map loaded; /* the buffers that something still reads */
} Forwarder;

static bool same_terms(const Address *a, const Address *b)
{
    if (a->terms.count != b->terms.count) return false;
    for (int i = 0; i < a->terms.count; i++)
        if (a->terms.at[i].index != b->terms.at[i].index || a->terms.at[i].stride != b->terms.at[i].stride)
            return false;
    return true;
}

static LaneCells cells_of(const Instr *access)
{
    LaneCells cells = {access->lanes};
    for (int lane = 0; lane < access->lanes; lane++)
        cells.cells[lane] = lane < access->active ? access->address.offset + lane : NO_CELL;
    return cells;
}

/* The latest stores of a load's cells, latest first. */
typedef struct {
    int count, distance; /* to the earliest */
    const Instr *stores[MAX_LANES];
    bool complete;  /* they have all its cells */
    bool unchanged; /* nothing in the block can have changed any */
} Sources;

static Sources find_sources(const Instr *load, Block before)
{
    Sources found = {0};
    unsigned missing = (1U << load->active) - 1;
    for (int back = 1; back <= before.count; back++) {
        const Instr *instr = before.at[before.count - back];
        if (back > PENDING || instr->body.count || instr->kind == INSTR_CALL) return found;
        if (instr->address.buffer != load->address.buffer || instr->kind == INSTR_LOAD) continue;
        if (instr->kind != INSTR_STORE || !same_terms(&instr->address, &load->address)) return found;
        unsigned wanted = missing;
        for (int lane = 0; lane < load->active; lane++) {
            int64_t place = load->address.offset + lane - instr->address.offset;
            if (place >= 0 && place < instr->active) missing &= ~(1U << lane);
        }
        if (missing == wanted) continue;
        found.stores[found.count++] = instr;
        found.distance = back;
        found.complete = !missing;
        if (found.complete) return found;
    }
    found.unchanged = !found.count;
    return found;
}

/* Appends what the builder has made. */
static Instr *adopt(Forwarder *f, Block *block, Instr *value)
{
    Block *made = &f->builder.function->body;
    EACH(instr, *made) PUSH(f->job, *block, *instr);
    made->count = 0;
    build_forget(&f->builder);
    return value;
}

static bool is_exact(const Instr *load, const Instr *store)
{
    return store->address.offset == load->address.offset && store->lanes == load->lanes &&
           store->active == load->lanes;
}

/* What the load would give, made at the end of the block from the stored values; or NULL. */
static Instr *from_registers(Forwarder *f, Block *block, const Instr *load, const Sources *sources)
{
    if (!sources->complete || load->active < load->lanes) return NULL;
    if (is_exact(load, sources->stores[0])) return sources->stores[0]->args[0];
    if (type_size(load->type) == 1) return NULL;
    Instr *values[MAX_LANES];
    LaneCells held[MAX_LANES], wanted = cells_of(load);
    for (int i = 0; i < sources->count; i++) {
        values[i] = sources->stores[i]->args[0];
        held[i] = cells_of(sources->stores[i]);
        for (int lane = 0; lane < held[i].lanes; lane++) /* the lanes that a later store replaced */
            for (int later = 0; later < i; later++) {
                int64_t place =
                    sources->stores[i]->address.offset + lane - sources->stores[later]->address.offset;
                if (place >= 0 && place < sources->stores[later]->active) held[i].cells[lane] = NO_CELL;
            }
    }
    Network *network = gather_from_registers(&f->builder, values, held, sources->count, &wanted, 1);
    return network->cost > MOST_SHUFFLES ? NULL : adopt(f, block, network_output(network, 0));
}

static void replace_operands(const Forwarder *f, Instr *instr)
{
    for (int i = 0; i < MAX_OPERANDS && instr->args[i]; i++)
        while (instr->args[i]->id < f->original_ids && f->replacements[instr->args[i]->id])
            instr->args[i] = f->replacements[instr->args[i]->id];
}

static bool stays_put(const Address *address, const Instr *loop)
{
    EACH(term, address->terms)
        if (term->index == loop || term->index->kind != INSTR_LOOP) return false;
    return true;
}

/* Turns the loads of what the previous pass stored into carried values. `outside` ends before the loop. */
static void carry_state(Forwarder *f, Instr *loop, Block *outside)
{
    Block *body = &loop->body;
    int room = f->builder.function->target->registers / 2;
    for (int i = 0; i < MIN(body->count, PENDING) && loop->carries.count < room; i++) {
        Instr *load = body->at[i];
        if (load->kind != INSTR_LOAD || buffer_is_read_only(load->address.buffer) ||
            load->type == TYPE_BOOL || !stays_put(&load->address, loop) ||
            !find_sources(load, (Block){body->at, i}).unchanged)
            continue;
        Sources sources = find_sources(load, *body);
        if (sources.count == 1 && !is_exact(load, sources.stores[0])) continue;
        Instr *next = from_registers(f, body, load, &sources);
        if (!next) continue;
        Instr *first = adopt(f, outside, build_load(&f->builder, load->address, load->lanes, load->active));
        *load = (Instr){INSTR_CARRY, load->id, load->type, load->lanes, {first, next}};
        PUSH(f->job, loop->carries, load);
    }
    int kept = 0;
    EACH(instr, *body)
        if ((*instr)->kind != INSTR_CARRY) body->at[kept++] = *instr;
    body->count = kept;
}

static void forward_block(Forwarder *f, Block *block)
{
    Block result = {0};
    EACH(at, *block) {
        Instr *instr = *at;
        replace_operands(f, instr);
        forward_block(f, &instr->body);
        EACH(carry, instr->carries) replace_operands(f, *carry);
        if (instr->kind == INSTR_LOOP && !instr->parallel) carry_state(f, instr, &result);
        if (instr->kind == INSTR_LOAD && !buffer_is_read_only(instr->address.buffer)) {
            Sources sources = find_sources(instr, result);
            bool stalls =
                sources.count > 1 || (sources.count && sources.stores[0]->active < sources.stores[0]->lanes);
            if (stalls || (sources.count && sources.distance <= NEARBY && is_exact(instr, sources.stores[0])))
                f->replacements[instr->id] = from_registers(f, &result, instr, &sources);
            if (f->replacements[instr->id]) continue;
        }
        PUSH(f->job, result, instr);
    }
    *block = result;
}

static void note_read(Forwarder *f, const Buffer *buffer)
{
    *map_pointer_slot(f->job, &f->loaded, buffer) = f;
}

static void note_reads(Forwarder *f, Block block)
{
    EACH(at, block) {
        const Instr *instr = *at;
        if (instr->kind == INSTR_LOAD) note_read(f, instr->address.buffer);
        if (instr->source) note_read(f, instr->source->buffer);
        for (int i = 0; instr->callee && i < instr->callee->parameters.count; i++)
            note_read(f, instr->pointers[i].buffer);
        note_reads(f, instr->body);
    }
}

static void drop_unread_stores(const Forwarder *f, Block *block)
{
    int kept = 0;
    EACH(at, *block) {
        Instr *instr = *at;
        drop_unread_stores(f, &instr->body);
        if (instr->kind != INSTR_STORE || instr->address.buffer->kind != BUFFER_TEMPORARY ||
            map_find_pointer(&f->loaded, instr->address.buffer))
            block->at[kept++] = instr;
    }
    block->count = kept;
}

void forward_stores(Job *job, Function *function)
{
    Forwarder f = {job, builder_start(job, function->target, function->parameters),
                   NEW_ARRAY(job, Instr *, function->id_count), function->id_count};
    f.builder.function->id_count = function->id_count;
    forward_block(&f, &function->body);
    function->id_count = f.builder.function->id_count;
    note_reads(&f, function->body);
    drop_unread_stores(&f, &function->body);
}
