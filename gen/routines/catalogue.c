/* Which routines exist. One predicate decides, both when kiln is built and when it looks for a routine.
 * Each costs build time and space, so only common work gets many shapes of tile. */
#include "gen/routines/catalogue.h"

#define BIT(n) (1U << (n))

/* What the fold policy gives the lanes of a contiguous fold. */
enum { USUAL_TOTALS_BYTES = 64, MOST_TOTALS_BYTES = 512 };

/* Pairs that save a trip through memory in common chains, with the splats that they have there. */
static const struct {
    Op op, then;
    unsigned splats;
} pairs[] = {
    {OP_SUB, OP_EXP, BIT(Y)},
    {OP_SUB, OP_DECAY, BIT(Y)},
    {OP_SUB, OP_MUL, BIT(Y) | BIT(Z)},
    {OP_SUB, OP_SUB, BIT(Y) | BIT(Z)},
    {OP_MUL, OP_MUL, BIT(Y)},
    {OP_MUL, OP_MUL, BIT(Z)},
    {OP_MUL, OP_MUL, 0},
    {OP_MUL, OP_DIV, BIT(Z)},
    {OP_MUL, OP_ADD, BIT(Y)},
    {OP_MUL, OP_ADD, BIT(Y) | BIT(Z)},
    {OP_MUL, OP_ADD, 0},
    {OP_ADD, OP_MUL, BIT(Y)},
    {OP_ADD, OP_ADD, 0},
    {OP_ADD, OP_MAXIMUM, BIT(Z)},
};

int full_lanes(const Target *target, Type a, Type b)
{
    return lanes_in(target->vector_bytes, MAX(type_size(a), type_size(b)));
}

Type fold_result(FoldKind kind, Type terms)
{
    return kind < FOLD_ARGMAX ? terms : type_size(terms) == 8 ? TYPE_I64 : TYPE_I32;
}

bool has_paired_columns(const Target *target, const Routine *tile)
{
    return tile->kind != ROUTINE_ALONG && tile->columns == 2 &&
           tile->lanes < full_lanes(target, tile->type, tile->type);
}

int stacked_blocks(const Routine *transpose)
{
    int blocks = 1;
    while (blocks * transpose->rows * transpose->columns % transpose->lanes) blocks *= 2;
    return blocks;
}

bool op_commutes(Op op)
{
    return op == OP_ADD || op == OP_MUL || op == OP_EQ || op == OP_NE || op == OP_AND || op == OP_OR ||
           op == OP_XOR;
}

int routine_pointers(const Routine *routine)
{
    switch (routine->kind) {
    case ROUTINE_MAP:
        if (routine->stages == STAGES_COPY) return 2;
        return op_operands(routine->op) + (routine->stages == STAGES_TWO ? op_operands(routine->then) : 1);
    case ROUTINE_DOWN: return routine->fold.kind >= FOLD_ARGMAX ? 2 : MAX_POINTERS;
    case ROUTINE_ALONG:
    case ROUTINE_SHALLOW: return routine->fold.kind == FOLD_DOT ? 3 : 2;
    case ROUTINE_TRANSPOSE: break;
    }
    return 2;
}

int outer_levels(const Routine *routine)
{
    /* A level costs a call up to five more arguments, so only those with little else to loop over get all. */
    bool bare = routine->kind == ROUTINE_TRANSPOSE || (routine->kind == ROUTINE_MAP && routine->lanes == 1);
    return bare ? MAX_OUTER_LEVELS : 2;
}

/* Whether a plan can ask for it. The others occur only inside formulas and folds. */
static bool plans_apply(Op op, Type type, Type result)
{
    if (op == OP_GREATER_OF || op == OP_LESSER_OF || op == OP_UNORDERED || op == OP_SHIFT_LEFT ||
        op == OP_SHIFT_RIGHT || op == OP_IEEE_MAX || op == OP_IEEE_MIN || op == OP_BITCAST)
        return false;
    if ((op == OP_CONVERT || op == OP_SATURATE) && (result == type || result == TYPE_BOOL)) return false;
    if (op == OP_CONVERT && type_is_float(type) && !type_is_float(result)) return false;
    return op_applies(op, type, result);
}

static bool has_map(const Target *target, const Routine *map)
{
    int full = full_lanes(target, map->type, map->result);
    unsigned operands = BIT(routine_pointers(map)) - BIT(X);
    bool real = type_is_float(map->type);
    if (map->lanes > full || (map->splats & ~operands) || (map->lanes == 1 && map->splats)) return false;
    switch (map->stages) {
    case STAGES_COPY: return map->type == map->result && (real || map->lanes == 1 || map->lanes == full);
    case STAGES_ONE:
        if (!plans_apply(map->op, map->type, map->result) || map->splats == operands) return false;
        if (map->lanes == 1) return true;
        if (map->splats & BIT(X) && (op_commutes(map->op) || map->op == OP_SELECT || !real)) return false;
        if (map->lanes < full) return real && map->op <= OP_MUL && target->fma && !(map->splats & BIT(X));
        return target->fma || (real && (map->op <= OP_DIV || map->op == OP_MAXIMUM || !map->splats));
    case STAGES_TWO: break;
    }
    for (int i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i].op == map->op && pairs[i].then == map->then && pairs[i].splats == map->splats)
            return real && map->type == map->result && map->lanes == full && target->fma;
    return false;
}

/* What the two kinds of fold have in common. */
static bool folds_type(const Target *target, const Routine *routine)
{
    Fold fold = routine->fold;
    if (routine->result != fold_result(fold.kind, routine->type)) return false;
    if (routine->type == TYPE_BOOL) return false;
    if (routine->type == TYPE_U8 && fold.kind != FOLD_MAX && fold.kind != FOLD_MIN) return false;
    if (fold.fused && (fold.kind != FOLD_DOT || !type_is_float(routine->type))) return false;
    if (fold.kind != FOLD_DOT && (routine->shared || routine->splats)) return false;
    /* Without the instruction, a fused multiply-add is a call that no tile can speed up. */
    if (fold.fused && !target->fma && routine->lanes * routine->rows * routine->columns > 1) return false;
    return routine->lanes <= full_lanes(target, routine->type, routine->type);
}

static bool is_common_fold(const Target *target, const Routine *routine)
{
    return target->fma && type_is_float(routine->type) &&
           (routine->fold.kind == FOLD_SUM || routine->fold.fused);
}

static bool has_down(const Target *target, const Routine *down)
{
    if (!folds_type(target, down) || down->fold.lanes != 1 || (down->splats & ~BIT(Y))) return false;
    int rows = down->rows, columns = down->columns, totals = rows * columns;
    bool full = down->lanes == full_lanes(target, down->type, down->type);
    if (down->shared && (rows == 1 || !down->splats)) return false;
    if (totals == 1 && (full || down->lanes == 1)) return true;
    if (!type_is_float(down->type)) return full && rows == 1 && columns == 4 && down->fold.kind < FOLD_ARGMAX;
    if (!is_common_fold(target, down) || (down->fold.kind == FOLD_DOT && !down->splats))
        return full &&
               (down->shared ? rows == 4 && columns == 2 : rows == 1 && (columns == 2 || columns == 4));
    if (down->lanes == 1) return rows == 4 && columns == 1;
    if (columns > (!full ? 2 : down->shared ? 4 : MAX_TILE_SIDE)) return false;
    if (!down->shared) return rows == 1 || (rows == 4 && columns <= 2);
    return rows != 7 && (rows < 8 || full) && totals + columns + 1 <= target->registers;
}

static bool has_along(const Target *target, const Routine *along)
{
    if (!folds_type(target, along) || along->splats) return false;
    int full = full_lanes(target, along->type, along->type), lanes = along->fold.lanes;
    int rows = along->rows, columns = along->columns, vectors = lanes / along->lanes;
    int bytes = lanes * type_size(along->type);
    if (lanes < 2 || along->lanes != MIN(lanes, full) || bytes > MOST_TOTALS_BYTES) return false;
    if (along->shared)
        return is_common_fold(target, along) && bytes == USUAL_TOTALS_BYTES && rows * columns > 1 &&
               MAX(rows, columns) <= 4 &&
               rows * columns * vectors + MIN(rows, columns) + 1 <= target->registers;
    if (columns > 1) return false;
    if (fold_order_is_free(along->fold.kind, along->type))
        return along->lanes == full &&
               (rows * vectors == 1 || (rows * vectors == 4 && rows != 2 &&
                                        (type_is_float(along->type) || along->fold.kind == FOLD_SUM)));
    if (along->fold.kind != FOLD_SUM && !along->fold.fused) return false;
    return rows == 1 ||
           (target->fma && bytes == USUAL_TOTALS_BYTES && rows * vectors <= MAX_TILE_SIDE && rows % 4 == 0);
}

static bool has_shallow(const Target *target, const Routine *shallow)
{
    if (!folds_type(target, shallow) || !shallow->fold.fused || shallow->fold.lanes != 1) return false;
    bool narrow = shallow->lanes < full_lanes(target, shallow->type, shallow->type);
    if (shallow->stacked && (!narrow || shallow->columns > 1)) return false;
    int vectors = narrow ? 1 : shallow->columns;
    return shallow->shared && shallow->splats == BIT(Y) && shallow->rows > 1 &&
           shallow->rows <= MAX_TILE_SIDE && shallow->lanes > 1 && shallow->columns <= 2 &&
           (shallow->rows + 1) * vectors + 1 <= target->registers;
}

static bool has_transpose(const Target *target, const Routine *block)
{
    int full = full_lanes(target, block->type, block->type), side = MIN(block->rows, block->columns);
    if (block->stacked)
        return block->type == block->result && type_is_float(block->type) && target->fma &&
               block->lanes == full && full > 1 && side > 1 && MAX(block->rows, block->columns) <= 4;
    if (block->type != block->result || block->lanes != MAX(block->rows, block->columns) || side < 2)
        return false;
    if (side == block->lanes)
        return side <= full && (type_size(block->type) > 1 || (block->type == TYPE_U8 && side == full));
    return block->lanes == full && side <= (type_is_float(block->type) ? MAX_TILE_SIDE
                                            : block->type == TYPE_U8   ? 4
                                                                       : 0);
}

bool in_catalogue(const Target *target, const Routine *routine)
{
    switch (routine->kind) {
    case ROUTINE_MAP: return has_map(target, routine);
    case ROUTINE_DOWN: return has_down(target, routine);
    case ROUTINE_ALONG: return has_along(target, routine);
    case ROUTINE_SHALLOW: return has_shallow(target, routine);
    case ROUTINE_TRANSPOSE: return has_transpose(target, routine);
    }
    return false;
}

typedef struct {
    Job *job;
    const Target *target;
    Catalogue found;
} Search;

static void consider(Search *search, Routine routine)
{
    if (in_catalogue(search->target, &routine)) PUSH(search->job, search->found, routine);
}

static void consider_with_stacking(Search *search, Routine routine)
{
    consider(search, routine);
    routine.stacked = true;
    consider(search, routine);
}

static void consider_maps(Search *search, Routine map)
{
    map.kind = ROUTINE_MAP;
    consider(search, map);
    map.stages = STAGES_ONE;
    for (map.op = 0; (int)map.op < OP_COUNT; map.op++) consider(search, map);
    map.stages = STAGES_TWO;
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        map.op = pairs[i].op;
        map.then = pairs[i].then;
        if (pairs[i].splats == map.splats) consider(search, map);
    }
}

static void consider_tiles(Search *search, Routine tile)
{
    tile.kind = ROUTINE_TRANSPOSE;
    if (!tile.splats) consider_with_stacking(search, tile);
    if (tile.rows > MAX_TILE_SIDE || tile.columns > MAX_TILE_SIDE) return;
    for (FoldKind kind = FOLD_SUM; kind <= FOLD_ARGMIN; kind++)
        for (int lanes = 1; lanes <= MAX_FOLD_LANES; lanes *= 2)
            for (int flags = 0; flags < 4; flags++) {
                tile.kind = lanes == 1 ? ROUTINE_DOWN : ROUTINE_ALONG;
                tile.fold = (Fold){kind, lanes, .fused = flags & 1};
                tile.shared = flags & 2;
                consider(search, tile);
                tile.kind = ROUTINE_SHALLOW;
                consider_with_stacking(search, tile);
            }
}

static void consider_shapes(Search *search, Routine routine)
{
    for (routine.splats = 0; routine.splats < BIT(MAX_POINTERS); routine.splats += BIT(X))
        consider_maps(search, routine);
    for (routine.splats = 0; routine.splats <= BIT(Y); routine.splats += BIT(Y))
        for (routine.rows = 1; routine.rows <= MAX_LANES; routine.rows++)
            for (routine.columns = 1; routine.columns <= MAX_LANES; routine.columns++)
                consider_tiles(search, routine);
}

Catalogue catalogue_of(Job *job, const Target *target)
{
    Search search = {job, target};
    for (int type = 0; type < TYPE_COUNT; type++)
        for (int result = 0; result < TYPE_COUNT; result++)
            for (int lanes = 1; lanes <= MAX_LANES; lanes *= 2)
                consider_shapes(&search,
                                (Routine){.type = (Type)type, .result = (Type)result, .lanes = lanes});
    return search.found;
}

const char *routine_name(Job *job, const Target *target, const Routine *routine)
{
    Text name = {job};
    put(&name, "kiln%d_%sx%d_", (int)target->id, type_name(routine->type), routine->lanes);
    switch (routine->kind) {
    case ROUTINE_MAP:
        put(&name, "%s_%s_%s", routine->stages == STAGES_COPY ? "copy" : op_name(routine->op),
            routine->stages == STAGES_TWO ? op_name(routine->then) : "to", type_name(routine->result));
        break;
    case ROUTINE_DOWN:
    case ROUTINE_ALONG:
        put(&name, "%s%s%d_%dx%d%s", routine->fold.fused ? "fused_" : "", fold_name(routine->fold.kind),
            routine->fold.lanes, routine->rows, routine->columns, routine->shared ? "_shared" : "");
        break;
    case ROUTINE_SHALLOW: put(&name, "shallow_%dx%d", routine->rows, routine->columns); break;
    case ROUTINE_TRANSPOSE: put(&name, "transpose_%dx%d", routine->rows, routine->columns); break;
    }
    if (routine->stacked) put(&name, "_stacked");
    if (routine->splats) put(&name, "_splat%u", routine->splats);
    return text_string(&name);
}
