/* The faces of the boxes cut each axis into a few spans. On that coarse grid the boxes are painted, and
 * what stays blank is gathered into boxes greedily, innermost axis first. */
#include "gen/nests/cover.h"

#include <stdlib.h>

enum { GRID_CELLS_PER_PART = 256 }; /* keeps the time linear */

typedef struct {
    int64_t *first, *end;
} Box;

typedef LIST(int64_t) Cuts;

typedef struct {
    int rank;
    Cuts cuts[MAX_AXES];
    int64_t spans[MAX_AXES], strides[MAX_AXES];
    bool *painted;
} Grid;

static Box new_box(Job *job, int rank)
{
    return (Box){NEW_ARRAY(job, int64_t, rank), NEW_ARRAY(job, int64_t, rank)};
}

static bool find_box(Job *job, Shape array, const Part *part, Box box)
{
    int64_t cells = 1;
    for (int axis = 0; axis < array.rank; axis++) {
        int64_t only[MAX_AXES] = {0};
        only[axis] = 1;
        Position index = {part->window.offset, part->shape.rank, part->shape.extents,
                          duplicate(job, part->window.strides, (size_t)part->shape.rank, sizeof(int64_t))};
        if (!position_in_layout(&index, array, only)) return false;
        box.first[axis] = index.offset;
        box.end[axis] = index.offset + 1;
        for (int term = 0; term < index.terms; term++)
            (index.strides[term] < 0 ? box.first : box.end)[axis] +=
                index.strides[term] * (index.counts[term] - 1);
        cells *= box.end[axis] - box.first[axis];
    }
    return cells == shape_cells(part->shape);
}

static int ascending(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static int64_t cut_number(Cuts cuts, int64_t index)
{
    return (const int64_t *)bsearch(&index, cuts.at, (size_t)cuts.count, sizeof index, ascending) - cuts.at;
}

/* Cuts one axis, and renumbers the boxes along it. */
static Cuts cut_axis(Job *job, int axis, int64_t extent, const Box *boxes, int count)
{
    Cuts all = {0}, cuts = {0};
    PUSH(job, all, extent);
    for (int i = 0; i < count; i++) {
        PUSH(job, all, boxes[i].first[axis]);
        PUSH(job, all, boxes[i].end[axis]);
    }
    qsort(all.at, (size_t)all.count, sizeof *all.at, ascending);
    PUSH(job, cuts, 0);
    EACH(cut, all)
        if (*cut != LAST(cuts)) PUSH(job, cuts, *cut);
    for (int i = 0; i < count; i++) {
        boxes[i].first[axis] = cut_number(cuts, boxes[i].first[axis]);
        boxes[i].end[axis] = cut_number(cuts, boxes[i].end[axis]);
    }
    return cuts;
}

/* Whether the box was blank. */
static bool visit(Grid *grid, Box box, int axis, int64_t cell, bool paint)
{
    if (axis == grid->rank) {
        bool blank = !grid->painted[cell];
        grid->painted[cell] |= paint;
        return blank;
    }
    for (int64_t span = box.first[axis]; span < box.end[axis]; span++)
        if (!visit(grid, box, axis + 1, cell + span * grid->strides[axis], paint)) return false;
    return true;
}

static Part blank_part(Job *job, Grid *grid, int64_t cell, const Node *fill)
{
    Box box = new_box(job, grid->rank);
    for (int axis = 0; axis < grid->rank; axis++) {
        box.first[axis] = cell / grid->strides[axis] % grid->spans[axis];
        box.end[axis] = box.first[axis] + 1;
    }
    int64_t *extents = NEW_ARRAY(job, int64_t, grid->rank);
    Window window = {0, row_major_strides(fill->shape, NEW_ARRAY(job, int64_t, grid->rank))};
    for (int axis = grid->rank - 1; axis >= 0; axis--) {
        int64_t first = box.first[axis];
        do {
            box.first[axis] = box.end[axis]++;
        } while (box.first[axis] < grid->spans[axis] && visit(grid, box, 0, 0, false));
        box.end[axis]--;
        box.first[axis] = first;
        const int64_t *cuts = grid->cuts[axis].at;
        extents[axis] = cuts[box.end[axis]] - cuts[first];
        window.offset += cuts[first] * window.strides[axis];
    }
    visit(grid, box, 0, 0, true);
    return (Part){{grid->rank, extents}, window, fill};
}

bool cover_array(Job *job, const Node *fill, Parts *parts)
{
    Shape array = fill->shape;
    int count = parts->count;
    Box *boxes = NEW_ARRAY(job, Box, count);
    for (int i = 0; i < count; i++) {
        boxes[i] = new_box(job, array.rank);
        if (!find_box(job, array, &parts->at[i], boxes[i])) return false;
    }

    Grid grid = {array.rank};
    int64_t cells = 1;
    for (int axis = array.rank - 1; axis >= 0; axis--) {
        grid.cuts[axis] = cut_axis(job, axis, array.extents[axis], boxes, count);
        grid.spans[axis] = grid.cuts[axis].count - 1;
        grid.strides[axis] = cells;
        cells *= grid.spans[axis];
    }
    if (cells > (int64_t)count * GRID_CELLS_PER_PART) return false;
    grid.painted = NEW_ARRAY(job, bool, cells);
    for (int i = 0; i < count; i++)
        if (!visit(&grid, boxes[i], 0, 0, true)) return false;
    for (int64_t cell = 0; cell < cells; cell++)
        if (!grid.painted[cell]) PUSH(job, *parts, blank_part(job, &grid, cell, fill));
    return true;
}
