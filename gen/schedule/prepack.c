#include "gen/schedule/prepack.h"

#include "gen/schedule/panel.h"
#include "gen/schedule/transform.h"
#include "ir/evaluate.h"
#include "ir/target.h"

#include <string.h>

/* A Packed argument: a region for each way in which it is read. */
typedef struct {
    const Buffer *plain;
    Buffer *packed, *target; /* the same memory, to the kernel and to its packing function */
    Steps copies;
    Map regions; /* a copy's description -> its offset */
} Packed;

typedef struct {
    Job *job;
    Map arguments; /* the plain Buffer -> Packed */
    Map *constants;
} Prepacker;

/* Copies that read the same cells in the same order have the same key. */
static void **slot_for(Job *job, Map *map, const Nest *copy)
{
    const Access *from = copy->exprs.at[0].access, *to = copy->exprs.at[1].access;
    Text key = {job};
    put(&key, "%p %lld ", from->buffer->data, (long long)from->offset);
    put_integers(&key, copy->extents, copy->rank);
    put_bytes(&key, from->strides, (size_t)copy->rank * sizeof(int64_t));
    put_bytes(&key, to->strides, (size_t)copy->rank * sizeof(int64_t));
    return map_slot(job, map, key.bytes, key.length);
}

static const Buffer *packed_constant(Prepacker *packer, const Nest *copy, int64_t cells)
{
    const Buffer **known = (const Buffer **)slot_for(packer->job, packer->constants, copy);
    if (*known) return *known;
    const Access *from = copy->exprs.at[0].access;
    Type type = from->buffer->type;
    char *data = allocate(packer->job, (size_t)cells, (size_t)type_size(type));
    Shape shape = {copy->rank, copy->extents};
    Array plain = array_of(from->buffer->data, shape, from->strides),
          panels = array_of(data, shape, copy->exprs.at[1].access->strides);
    plain.offset = from->offset;
    evaluate_copy(type, shape, &plain, &panels);
    return *known = duplicate(packer->job, &(Buffer){BUFFER_CONSTANT, type, cells, .data = data}, 1,
                              sizeof(Buffer));
}

/* Appends a region that starts on a line, and returns its offset. Cells that the copy skips become zeros. */
static int64_t region_for(Job *job, Packed *packed, Nest *copy, int64_t cells, bool has_gaps)
{
    int64_t **offset = (int64_t **)slot_for(job, &packed->regions, copy);
    if (*offset) return **offset;
    int64_t end = packed->packed->cells, start = round_up(end, LINE_BYTES / type_size(packed->plain->type)),
            zeros = start - end + (has_gaps ? cells : 0);
    if (zeros)
        PUSH(job, packed->copies,
             nest_step(copy_nest(job, 1, &zeros, &(Access){packed->target, end, {1}}, NULL)));
    Access *to = copy->exprs.at[1].access;
    to->buffer = packed->target;
    to->offset = start;
    PUSH(job, packed->copies, nest_step(copy));
    packed->packed->cells = packed->target->cells = start + cells;
    return *(*offset = CLONE(job, &start, 1));
}

/* A copy that follows a loop's counter becomes one over all its values, as for the weights of each layer. */
static int64_t spread_over_counters(Job *job, Nest *copy, Access *read, int64_t cells)
{
    Access *from = copy->exprs.at[0].access, *to = copy->exprs.at[1].access;
    EACH(shift, from->shifts) {
        copy->extents[copy->rank] = shift->counter->count;
        from->strides[copy->rank] = shift->stride;
        to->strides[copy->rank] = cells;
        copy->kept = ++copy->rank;
        access_add_shift(job, read, shift->counter, cells);
        cells *= shift->counter->count;
    }
    from->shifts.count = 0;
    nest_normalize(copy);
    return cells;
}

static int64_t line_cells(const Operand *operand)
{
    return LINE_BYTES / type_size(operand->access->buffer->type);
}

static void add_panels(Prepacker *packer, const Nest *nest, const Operand *operand, int64_t start,
                       int64_t count, int64_t width, Steps *steps)
{
    int64_t line = line_cells(operand), pitch = width > line ? round_up(width, line) : width;
    const Buffer *plain = operand->access->buffer;
    Panels panels = into_panels(packer->job, nest, operand, start, count, width, pitch, (Access){plain});
    Access *read = panels.product->exprs.at[operand->expr].access;
    int64_t cells = spread_over_counters(packer->job, panels.copy, read, panels.cells);
    Packed *packed = map_find_pointer(&packer->arguments, plain);
    if (packed)
        read->offset = region_for(packer->job, packed, panels.copy, cells,
                                  access_bytes(panels.copy, LAST(panels.copy->exprs).access) <
                                      cells * type_size(plain->type));
    read->buffer = packed ? packed->packed : packed_constant(packer, panels.copy, cells);
    PUSH(packer->job, *steps, nest_step(panels.product));
}

/* Panels are a line wide, and the columns left over make a product of their own. A small operand stays in
 * cache however it lies, and is not worth that second pass over the other one. */
static void pack_operand(Prepacker *packer, const Nest *nest, const Operand *operand, Steps *steps)
{
    enum { SMALL_LINES = 256 };
    int64_t extent = nest->extents[operand->axis], line = line_cells(operand);
    int64_t width = nest->fold.lanes > 1 ? 1 : line, left = extent % width;
    if (left && operand->cells <= SMALL_LINES * line) left = extent;
    if (extent > left) add_panels(packer, nest, operand, 0, extent - left, width, steps);
    if (left) add_panels(packer, nest, operand, extent - left, left, left, steps);
}

static bool is_packable(const Prepacker *packer, const Nest *nest, const Operand *operand)
{
    const Buffer *buffer = operand->access->buffer;
    int64_t cells = operand->cells;
    EACH(shift, operand->access->shifts) cells *= shift->counter->count;
    return (buffer->kind == BUFFER_CONSTANT || map_find_pointer(&packer->arguments, buffer)) &&
           operand->axis >= 0 && (nest->fold.lanes == 1 || wants_rows(nest, operand)) &&
           cells <= buffer->cells && nest->rank + operand->access->shifts.count < MAX_AXES;
}

/* Any other use of a Packed argument reads a plain copy of it. */
static void read_plain_copies(Prepacker *packer, Nest *nest)
{
    EACH(expr, nest->exprs) {
        Packed *packed = expr->access ? map_find_pointer(&packer->arguments, expr->access->buffer) : NULL;
        if (!packed) continue;
        const Argument *argument = packed->plain->argument;
        Access whole = {packed->plain};
        memcpy(whole.strides, argument->strides, (size_t)argument->shape.rank * sizeof(int64_t));
        Nest *copy = copy_nest(packer->job, argument->shape.rank, argument->shape.extents, &whole, &whole);
        nest_normalize(copy);
        expr->access->offset +=
            region_for(packer->job, packed, copy, packed->plain->cells, argument->layout == LAYOUT_STRIDED);
        expr->access->buffer = packed->packed;
    }
}

static Steps prepack_steps(Prepacker *packer, Steps steps)
{
    Steps result = {0};
    EACH(step, steps) {
        int first = result.count, which = step->nest ? 1 : -1;
        Operand operand;
        while (which >= 0 &&
               !(product_operand(step->nest, which, &operand) && is_packable(packer, step->nest, &operand)))
            which--;
        if (which < 0) {
            PUSH(packer->job, result, *step);
            LAST(result).body = prepack_steps(packer, step->body);
        } else {
            pack_operand(packer, step->nest, &operand, &result);
        }
        for (int i = first; step->nest && i < result.count; i++) read_plain_copies(packer, result.at[i].nest);
    }
    return result;
}

Program *prepack(Job *job, Program *program, Map *constants)
{
    Prepacker packer = {job, .constants = constants};
    LIST(Packed *) all = {0};
    EACH(at, program->arguments) {
        const Buffer *plain = *at;
        if (!plain->argument->packed) continue;
        Packed *packed = *map_pointer_slot(job, &packer.arguments, plain) = NEW(job, Packed);
        packed->plain = plain;
        *at = packed->packed =
            CLONE(job, &((Buffer){BUFFER_INPUT, plain->type, 0, plain->argument, true}), 1);
        packed->target = CLONE(job, &((Buffer){BUFFER_RESULT, plain->type, 0, plain->argument, true}), 1);
        PUSH(job, all, packed);
    }
    program->steps = prepack_steps(&packer, program->steps);
    Program *packers = NEW_ARRAY(job, Program, all.count);
    for (int i = 0; i < all.count; i++) {
        PUSH(job, packers[i].arguments, all.at[i]->plain);
        PUSH(job, packers[i].arguments, all.at[i]->target);
        packers[i].steps = all.at[i]->copies;
    }
    return packers;
}
