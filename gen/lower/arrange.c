#include "gen/lower/arrange.h"

static LaneCells counting_from(int first, int count, int lanes)
{
    LaneCells vector = {lanes};
    for (int lane = 0; lane < lanes; lane++) vector.cells[lane] = lane < count ? first + lane : NO_CELL;
    return vector;
}

/* The next vector of a row of `run` points, of which `done` are taken. A lane is idle only if the edge
 * says so: otherwise it repeats a point, and so can raise no flag that the point does not. */
static LaneCells next_vector(int run, int *done, int lanes, Edge edge)
{
    int first = *done, left = run - first;
    while (lanes / 2 >= left || (edge == EDGE_NARROW && lanes > left)) lanes /= 2;
    *done += MIN(left, lanes);
    if (left >= lanes || edge == EDGE_MASK) return counting_from(first, left, lanes);
    if (run >= lanes) return counting_from(run - lanes, lanes, lanes);
    LaneCells vector = counting_from(0, lanes / 2, lanes);
    for (int lane = lanes / 2; lane < lanes; lane++) vector.cells[lane] = run - lanes + lane;
    return vector;
}

static LaneCells next_halves(int run, int *done, int lanes)
{
    LaneCells vector = {lanes};
    for (int lane = 0; lane < lanes; lane++)
        vector.cells[lane] = *done / 2 + lane % (lanes / 2) + lane / (lanes / 2) * (run / 2);
    *done += lanes;
    return vector;
}

Arrangement arrange(Job *job, int rank, const int *sizes, const int *order, int run_axes, int lanes,
                    Edge edge)
{
    Arrangement a = {.points = 1, .run = 1};
    for (int i = 0; i < rank; i++) {
        if (sizes[order[i]] == 1) continue;
        a.axes[a.rank] = order[i];
        a.points *= a.sizes[a.rank++] = sizes[order[i]];
        if (i < run_axes) a.run = a.points;
    }
    bool halves = edge == EDGE_HALVES && lanes > 1 && a.run % lanes == 0;
    for (int done = 0; done < a.run; a.per_row++)
        PUSH(job, a.vectors,
             halves ? next_halves(a.run, &done, lanes) : next_vector(a.run, &done, lanes, edge));
    for (int row = a.run; row < a.points; row += a.run)
        for (int i = 0; i < a.per_row; i++) {
            LaneCells vector = a.vectors.at[i];
            for (int lane = 0; lane < vector.lanes; lane++)
                if (vector.cells[lane] != NO_CELL) vector.cells[lane] += row;
            PUSH(job, a.vectors, vector);
        }
    return a;
}

Arrangement one_column(Job *job, const Arrangement *arrangement, int column)
{
    Arrangement some = *arrangement;
    some.per_row = 1;
    some.vectors.count = some.vectors.capacity = 0;
    for (int i = column; i < arrangement->vectors.count; i += arrangement->per_row)
        PUSH(job, some.vectors, arrangement->vectors.at[i]);
    return some;
}

Arrangement first_lanes(Job *job, const Arrangement *arrangement)
{
    Arrangement scalars = *arrangement;
    scalars.vectors.at = CLONE(job, arrangement->vectors.at, arrangement->vectors.count);
    EACH(vector, scalars.vectors) vector->lanes = 1;
    return scalars;
}

LaneCells *arranged_cells(Job *job, const Arrangement *arrangement, const int64_t *strides, int64_t offset)
{
    LaneCells *cells = CLONE(job, arrangement->vectors.at, arrangement->vectors.count);
    Mark mark = job_mark(job);
    int64_t *of_point = NEW_ARRAY(job, int64_t, arrangement->points);
    of_point[0] = offset;
    for (int i = 0, known = 1; i < arrangement->rank; known *= arrangement->sizes[i++])
        for (int point = known; point < known * arrangement->sizes[i]; point++)
            of_point[point] = of_point[point - known] + strides[arrangement->axes[i]];
    for (LaneCells *vector = cells; vector < cells + arrangement->vectors.count; vector++)
        for (int lane = 0; lane < vector->lanes; lane++)
            if (vector->cells[lane] != NO_CELL) vector->cells[lane] = of_point[vector->cells[lane]];
    job_release(job, mark);
    return cells;
}
