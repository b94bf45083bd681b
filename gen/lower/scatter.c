/* A scatter either stores each vector's runs of consecutive cells as they are, or first shuffles the lanes
 * into longer runs, whichever costs less. */
#include "gen/lower/gather.h"

static const double STORE_COST = 1.2;

typedef struct {
    Builder *builder;
    Address base;
    CellSet all;
    bool masks;
} Scatter;

static int power_of_two_below(int n)
{
    return 1 << (31 - __builtin_clz((unsigned)n));
}

static bool is_one_run(const LaneCells *vector)
{
    for (int lane = consecutive_lanes(vector, 0); lane < vector->lanes; lane++)
        if (vector->cells[lane] != NO_CELL) return false;
    return true;
}

/* Stores a vector piece by piece, if `value` is given, and returns the cost. With `spill`, idle lanes may
 * land on cells that a later store puts right. */
static double store_runs(const Scatter *scatter, const LaneCells *held, Instr *value, bool spill)
{
    Builder *b = scatter->builder;
    double cost = 0;
    for (int lane = 0; lane < held->lanes;) {
        if (held->cells[lane] == NO_CELL || (lane && held->cells[lane] == held->cells[lane - 1])) {
            lane++;
            continue;
        }
        int run = consecutive_lanes(held, lane), lanes = power_of_two_below(run), active = lanes;
        if (run > lanes && spill && lane == 0 && cell_set_covers(scatter->all, held->cells[0], 2 * lanes)) {
            active = lanes *= 2;
        } else if (run > lanes && scatter->masks) {
            lanes *= 2;
            active = run;
        }
        signed char picks[MAX_LANES];
        for (int i = 0; i < lanes; i++) picks[i] = (signed char)(i < active ? lane + i : ANY_LANE);
        cost += STORE_COST + shuffle_cost(b->function->target, scatter->base.buffer->type, lanes, held->lanes,
                                          picks, false);
        Address address = scatter->base;
        address.offset += held->cells[lane];
        if (value) build_store(b, address, build_shuffle(b, value, NULL, lanes, picks), active);
        lane += active;
    }
    return cost;
}

/* Cuts the cells into runs of `granule`; a longer run's last piece steps back to be whole. */
static LaneCells *cut_runs(const Scatter *scatter, int granule, int *count)
{
    CellSet all = scatter->all;
    LIST(LaneCells) pieces = {0};
    for (int at = 0; at < all.count;) {
        int run = 1;
        while (run < granule && at + run < all.count && all.at[at + run] == all.at[at] + run) run++;
        LaneCells piece = {power_of_two_below(2 * run - 1)};
        int64_t first = all.at[at];
        int back = !scatter->masks && cell_set_covers(all, first + run - piece.lanes, piece.lanes)
                       ? piece.lanes - run
                       : 0;
        for (int lane = 0; lane < piece.lanes; lane++)
            piece.cells[lane] = lane < run + back ? first - back + lane : NO_CELL;
        PUSH(scatter->builder->job, pieces, piece);
        at += run;
    }
    *count = pieces.count;
    return pieces.at;
}

/* Puts short pieces side by side, each in the part of the vector where its first cell already is. */
static LaneCells *side_by_side(const Scatter *scatter, const LaneCells *held, int held_count, int widest,
                               int granule, int *count)
{
    Job *job = scatter->builder->job;
    int *lane_of = NEW_ARRAY(job, int, scatter->all.count), filled[MAX_LANES] = {0}, piece_count = 0;
    for (const LaneCells *vector = held; vector < held + held_count; vector++)
        for (int lane = 0; lane < vector->lanes; lane++)
            if (vector->cells[lane] != NO_CELL) lane_of[cell_rank(scatter->all, vector->cells[lane])] = lane;
    LaneCells *pieces = cut_runs(scatter, granule, &piece_count),
              *vectors = NEW_ARRAY(job, LaneCells, piece_count);
    *count = 0;
    for (const LaneCells *piece = pieces; piece < pieces + piece_count; piece++) {
        int part = lane_of[cell_rank(scatter->all, piece->cells[0])] / granule;
        LaneCells *vector = &vectors[filled[part]++];
        if (!vector->lanes) {
            vector->lanes = widest;
            for (int lane = 0; lane < widest; lane++) vector->cells[lane] = NO_CELL;
            ++*count;
        }
        for (int lane = 0; lane < piece->lanes; lane++)
            vector->cells[part * granule + lane] = piece->cells[lane];
    }
    return vectors;
}

void scatter(Builder *b, Address base, Instr *const *values, const LaneCells *held, int count)
{
    Scatter scatter = {b, base,
                       .masks = b->function->target->masked_stores && type_size(base.buffer->type) >= 4};
    bool whole = true, ascending_runs = true;
    int widest = 1;
    for (int i = 0; i < count; i++) {
        whole &= consecutive_lanes(&held[i], 0) == held[i].lanes;
        ascending_runs &= is_one_run(&held[i]) && (i == 0 || held[i].cells[0] > held[i - 1].cells[0]);
        widest = MAX(widest, held[i].lanes);
    }
    if (!whole) scatter.all = cell_set(b->job, held, count);
    bool spill = ascending_runs && !scatter.masks;
    double least = 0;
    for (int i = 0; i < count && !whole; i++) least += store_runs(&scatter, &held[i], NULL, spill);

    Network *network = NULL;
    const LaneCells *stored = held;
    int stored_count = count;
    for (int granule = widest; granule > 1 && least > 2 * STORE_COST * count; granule /= 2) {
        int n = 0;
        LaneCells *runs = granule == widest ? cut_runs(&scatter, granule, &n)
                                            : side_by_side(&scatter, held, count, widest, granule, &n);
        double cost = 0;
        for (int i = 0; i < n; i++) cost += store_runs(&scatter, &runs[i], NULL, false);
        if (cost >= least) break;
        Network *trial = gather_from_registers(b, values, held, count, runs, n);
        if (cost + trial->cost >= least) continue;
        least = cost + trial->cost;
        network = trial;
        stored = runs;
        stored_count = n;
    }
    for (int i = 0; i < stored_count; i++)
        store_runs(&scatter, &stored[i], network ? network_output(network, i) : values[i], spill && !network);
}
