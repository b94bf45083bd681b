#include "ir/cells.h"
#include "tests/ir/draw.h"

#include <criterion/criterion.h>
#include <string.h>

enum { SPACE = 1500 };

/* A set in both forms. */
typedef struct {
    Cells cells;
    bool has[SPACE];
} Twin;

static bool holds(Cells cells, int64_t x)
{
    EACH(run, cells) {
        if (x < run->start || x >= run->end) continue;
        return !run->period ||
               holds(run->pattern, ((x - run->origin) % run->period + run->period) % run->period);
    }
    return false;
}

static bool is_tidy(Cells cells, int64_t start, int64_t end)
{
    EACH(run, cells) {
        if (run->start < start || run->end > end || run->end - run->start <= run->period) return false;
        if (!holds(cells, run->start) || !holds(cells, run->end - 1)) return false;
        if (run->period && !is_tidy(run->pattern, 0, run->period)) return false;
        start = run->end;
    }
    return true;
}

static void sweep(Job *job, uint64_t *seed, Twin *twin)
{
    if (!twin->cells.count) return;
    int64_t stride = draw(seed, 1, draw(seed, 0, 1) ? 12 : 120), start = twin->cells.at->start;
    bool down = draw(seed, 0, 3) == 0;
    int64_t room = (down ? start : SPACE - LAST(twin->cells).end) / stride;
    int64_t end = draw(seed, 0, MIN(room, 14)) + 1, first = draw(seed, 0, end > 1);
    if (down) stride = -stride;
    Twin swept = {cells_swept(job, twin->cells, stride, first, end)};
    for (int64_t x = 0; x < SPACE; x++)
        for (int64_t i = first; twin->has[x] && i < end; i++) swept.has[x + stride * i] = true;
    *twin = swept;
}

static Twin random_set(Job *job, uint64_t *seed, int depth)
{
    Twin twin = {0};
    if (depth == 0) {
        int64_t start = draw(seed, 0, 100), length = draw(seed, 1, draw(seed, 0, 9) ? 3 : 900);
        twin.cells = cells_range(job, start, start + length);
        memset(twin.has + start, true, (size_t)length);
        return twin;
    }
    twin = random_set(job, seed, depth - 1);
    int64_t choice = draw(seed, 0, 7);
    if (choice > 3) {
        sweep(job, seed, &twin);
    } else {
        Twin other = random_set(job, seed, depth - 1);
        twin.cells = (choice == 0   ? cells_common
                      : choice == 1 ? cells_without
                                    : cells_union)(job, twin.cells, other.cells);
        for (int x = 0; x < SPACE; x++)
            twin.has[x] = choice == 0   ? twin.has[x] && other.has[x]
                          : choice == 1 ? twin.has[x] && !other.has[x]
                                        : twin.has[x] || other.has[x];
    }
    return twin;
}

Test(cells, agree_with_bitmaps)
{
    for (uint64_t round = 0; round < 3000; round++) {
        Job job = {0};
        uint64_t seed = round;
        Twin twin = random_set(&job, &seed, (int)(round % 7));
        bool same = is_tidy(twin.cells, 0, SPACE);
        for (int x = 0; x < SPACE; x++) same &= holds(twin.cells, x) == twin.has[x];
        if (!same) cr_assert_fail("round %d", (int)round);
        job_free(&job);
    }
}

Test(cells, huge_tilings_are_small_in_any_order_of_loops)
{
    enum { LOOPS = 6 };
    const int64_t strides[LOOPS] = {3, 30, 3000, 21000, 21000000, 105000000};
    const int64_t counts[LOOPS] = {10, 100, 7, 1000, 5, 1000};
    for (int order = 0; order < 720; order++) {
        Job job = {0};
        Cells cells = cells_range(&job, 0, 3);
        int left[LOOPS] = {0, 1, 2, 3, 4, 5};
        for (int n = LOOPS, code = order; n > 0; code /= n--) {
            cells = cells_swept(&job, cells, strides[left[code % n]], 0, counts[left[code % n]]);
            left[code % n] = left[n - 1];
        }
        cr_assert(cells.count == 1 && !cells.at->period && cells.at->end == 105000000000, "order %d", order);
        cr_assert_lt(job.allocated, 20000, "order %d", order);
        job_free(&job);
    }
}

Test(cells, scattered_pieces_pile_up_in_little_memory)
{
    enum { PIECES = 20000 };
    Job job = {0};
    Pile pile = {0};
    for (int64_t i = 0; i < PIECES; i++) {
        int64_t x = 2 * (i * 7919 % PIECES);
        pile_add(&job, &pile, cells_range(&job, x, x + 1));
    }
    cr_assert_eq(cells_without_pile(&job, cells_range(&job, 10, 15), &pile).count, 2);
    cr_assert_eq(pile_cells(&job, &pile).count, PIECES);
    cr_assert_lt(job.allocated, 4000L * PIECES);
    job_free(&job);
}
