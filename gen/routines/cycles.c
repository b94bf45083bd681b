#include "gen/routines/cycles.h"

#include <math.h>

static const double LATENCY = 4, PORTS = 2, LOOP_START = 3, TILE_START = 16;
/* A fold's terms come from the second cache, and each row of them strays into one more line. */
static const double BYTES_A_CYCLE = 48, STRAY_BYTES = 32;

static double op_cycles(Op op)
{
    return op >= OP_EXP ? 7 : op == OP_DIV || op == OP_SQRT ? 4 : 1;
}

static double map_cycles(const Routine *map, const Geometry *geometry)
{
    double vector = map->stages == STAGES_COPY ? 1 : op_cycles(map->op);
    if (map->stages == STAGES_TWO) vector += op_cycles(map->then) - 0.5;
    return map->lanes == 1 ? vector : LOOP_START + vector * (double)ceil_div(geometry->width, map->lanes);
}

static double fold_cycles(const Target *target, const Routine *tile, const Geometry *geometry)
{
    bool along = tile->kind == ROUTINE_ALONG, paired = has_paired_columns(target, tile);
    int vectors = along ? tile->fold.lanes / tile->lanes : 1, cells = tile->rows * tile->columns;
    int operations = vectors * (paired ? tile->rows : cells);
    if (tile->kind == ROUTINE_SHALLOW)
        return LOOP_START + cells / PORTS +
               (double)geometry->row.count * (fmax(operations / PORTS, tile->columns) + 1);

    operations *= tile->fold.kind >= FOLD_ARGMAX                                                      ? 3
                  : tile->fold.kind >= FOLD_MAX || (tile->fold.kind == FOLD_DOT && !tile->fold.fused) ? 2
                                                                                                      : 1;
    int loads = vectors * (tile->shared   ? tile->rows + tile->columns
                           : tile->splats ? cells + tile->rows
                                          : cells);
    double row_bytes = tile->columns * tile->lanes * type_size(tile->type);
    double traffic = along ? 0 : (tile->shared ? 1 : tile->rows) * (row_bytes + STRAY_BYTES) / BYTES_A_CYCLE;
    double step = fmax(fmax(LATENCY, traffic), MAX(operations, loads) / PORTS) + 0.1 * loads + 0.25;
    double steps =
        (double)(geometry->folded[0].count * ceil_div(geometry->folded[1].count, tile->fold.lanes));
    return TILE_START + steps * step + (along ? 2 * cells + operations : cells);
}

double pass_cycles(const Target *target, const Routine *routine, const Geometry *geometry)
{
    switch (routine->kind) {
    case ROUTINE_MAP: return map_cycles(routine, geometry);
    case ROUTINE_TRANSPOSE:
        return 2.0 * stacked_blocks(routine) * routine->rows * routine->columns / routine->lanes;
    case ROUTINE_DOWN:
    case ROUTINE_ALONG:
    case ROUTINE_SHALLOW: break;
    }
    return fold_cycles(target, routine, geometry);
}

double call_cycles(const Target *target, const Routine *routine, const Geometry *geometry)
{
    double cycles = pass_cycles(target, routine, geometry);
    for (int n = outer_levels(routine); n-- > 0;)
        cycles = LOOP_START + cycles * (double)geometry->outer[n].count;
    return CALL_CYCLES + cycles;
}
