/* Two sets are combined a window at a time, a window being a stretch in which each is one run or a gap.
 * Where both repeat, one common period is worked out and repeated; where none fits, the run with the
 * longer period is unrolled. Every result passes through `append`, which keeps runs few and tight. */
#include "ir/cells.h"

typedef enum { UNION, COMMON, WITHOUT } Operation;

typedef struct {
    Job *job;
    LIST(Run) runs;
} Output;

enum { MAX_RUNS = 1 << 22, SMALL_PART = 8 };

static void append(Output *out, Run run);

static Cells finished(const Output *out)
{
    return (Cells){out->runs.at, out->runs.count};
}

static Cells only(const Run *run)
{
    return (Cells){run, 1};
}

/* Drops the runs that end at or before x. */
static Cells from(Cells cells, int64_t x)
{
    int low = 0, high = cells.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (cells.at[middle].end <= x)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (Cells){cells.at + low, cells.count - low} : cells;
}

/* Where the period that holds x begins. */
static int64_t period_start(const Run *run, int64_t x)
{
    int64_t phase = (x - run->origin) % run->period;
    return x - (phase < 0 ? phase + run->period : phase);
}

/* The first cell at or after x, if the run went on for ever both ways. */
static int64_t next_cell(const Run *run, int64_t x)
{
    if (!run->period) return x;
    int64_t base = period_start(run, x);
    Cells rest = from(run->pattern, x - base);
    if (!rest.count) return base + run->period + run->pattern.at->start;
    return base + (x - base <= rest.at->start ? rest.at->start : next_cell(rest.at, x - base));
}

/* And the last at or before x. */
static int64_t previous_cell(const Run *run, int64_t x)
{
    if (!run->period) return x;
    int64_t base = period_start(run, x);
    Cells rest = from(run->pattern, x - base);
    if (rest.count && rest.at->start <= x - base) return base + previous_cell(rest.at, x - base);
    if (rest.count == run->pattern.count) return base - run->period + LAST(run->pattern).end - 1;
    return base + rest.at[-1].end - 1;
}

static Run moved(Run run, int64_t distance)
{
    return (Run){run.start + distance, run.end + distance, run.period, run.origin + distance, run.pattern};
}

static Run between(Run run, int64_t start, int64_t end)
{
    return (Run){start, end, run.period, run.origin, run.pattern};
}

static void append_unrolled(Output *out, Run run)
{
    for (int64_t base = period_start(&run, run.start); base < run.end; base += run.period) {
        Cells rest = from(run.pattern, run.start - base);
        for (int i = 0; i < rest.count && base + rest.at[i].start < run.end; i++) {
            Run part = moved(rest.at[i], base);
            append(out, between(part, MAX(part.start, run.start), MIN(part.end, run.end)));
        }
    }
}

/* The cells of a run that may be empty or untidy. */
static Cells tidied(Job *job, Run run)
{
    Output out = {job};
    append(&out, run);
    return finished(&out);
}

static Cells one_period(Job *job, Run run, int64_t start)
{
    return tidied(job, between(run, start, start + run.period));
}

/* True only of equal sets, though not of all. */
static bool spelled_alike(Cells a, Cells b)
{
    if (a.count != b.count) return false;
    for (int i = 0; i < a.count && a.at != b.at; i++) {
        const Run *x = &a.at[i], *y = &b.at[i];
        if (x->start != y->start || x->end != y->end || x->period != y->period) return false;
        if (x->period && ((x->origin - y->origin) % x->period || !spelled_alike(x->pattern, y->pattern)))
            return false;
    }
    return true;
}

static bool continues(Job *job, const Run *last, Run run)
{
    if (last->period != run.period || next_cell(last, last->end) != run.start) return false;
    return !run.period || spelled_alike(one_period(job, *last, run.start), one_period(job, run, run.start));
}

static void append(Output *out, Run run)
{
    if (run.period) {
        if (!run.pattern.count) return;
        const Run *first = run.pattern.at;
        if (!first->period && first->end - first->start == run.period) run = (Run){run.start, run.end};
        run = between(run, next_cell(&run, run.start), previous_cell(&run, run.end - 1) + 1);
    }
    if (run.start >= run.end) return;
    if (run.end - run.start <= run.period)
        append_unrolled(out, run);
    else if (out->runs.count && continues(out->job, &LAST(out->runs), run))
        LAST(out->runs).end = run.end;
    else if (out->runs.count < MAX_RUNS)
        PUSH(out->job, out->runs, run);
    else
        fail_internal(out->job, "a set of cells is too irregular to reason about");
}

Cells cells_range(Job *job, int64_t start, int64_t end)
{
    return start < end ? only(CLONE(job, &((Run){start, end}), 1)) : (Cells){0};
}

Cells cells_shifted(Job *job, Cells cells, int64_t distance)
{
    if (!cells.count || !distance) return cells;
    Run *runs = NEW_ARRAY(job, Run, cells.count);
    for (int i = 0; i < cells.count; i++) runs[i] = moved(cells.at[i], distance);
    return (Cells){runs, cells.count};
}

/* What a set looks like from some cell up to `end`: like `run`, or empty if there is none. */
typedef struct {
    const Run *run;
    int64_t end;
} View;

/* A repeating run is stretched over the gaps at its ends, so that neighbouring columns of a matrix
 * meet in one window and leave no scraps. */
static View view_from(Cells cells, int64_t x)
{
    if (!cells.count) return (View){NULL, INT64_MAX};
    const Run *run = cells.at;
    if (x < run->start && next_cell(run, x) < run->start) return (View){NULL, run->start};
    int64_t end = next_cell(run, run->end);
    return (View){run, cells.count > 1 ? MIN(end, run[1].start) : end};
}

/* INT64_MAX if it is more. */
static int64_t common_period(int64_t a, int64_t b)
{
    if (!a || !b) return a + b;
    int64_t multiple = 0;
    return __builtin_mul_overflow(a / common_divisor(a, b), b, &multiple) ? INT64_MAX : multiple;
}

static void append_combined(Output *out, Operation operation, Cells a, Cells b);

static Cells combined(Job *job, Operation operation, Cells a, Cells b)
{
    if (!a.count) return operation == UNION ? b : a;
    if (!b.count) return operation == COMMON ? b : a;
    Output out = {job};
    append_combined(&out, operation, a, b);
    return finished(&out);
}

/* `a` and `b` have the same start and end. */
static void append_window(Output *out, Operation operation, Run a, Run b)
{
    Job *job = out->job;
    int64_t period = common_period(a.period, b.period);
    if (!b.period) {
        if (operation != WITHOUT) append(out, operation == UNION ? b : a);
    } else if (!a.period && operation != WITHOUT) {
        append(out, operation == UNION ? a : b);
    } else if (period < a.end - a.start) {
        Cells pattern = combined(job, operation, tidied(job, between(a, a.start, a.start + period)),
                                 tidied(job, between(b, a.start, a.start + period)));
        append(out, (Run){a.start, a.end, period, a.start, cells_shifted(job, pattern, -a.start)});
    } else {
        Output left = {job}, right = {job};
        (a.period >= b.period ? append_unrolled : append)(&left, a);
        (b.period >= a.period ? append_unrolled : append)(&right, b);
        append_combined(out, operation, finished(&left), finished(&right));
    }
}

static void append_combined(Output *out, Operation operation, Cells a, Cells b)
{
    for (int64_t x = INT64_MIN;;) {
        a = from(a, x);
        b = from(b, x);
        int64_t first = a.count ? a.at->start : INT64_MAX;
        if (operation == UNION && b.count) first = MIN(first, b.at->start);
        if (first == INT64_MAX) return;
        x = MAX(x, first);
        b = from(b, x);
        View left = view_from(a, x), right = view_from(b, x);
        int64_t end = MIN(left.end, right.end);
        if (left.run && right.run)
            append_window(out, operation, between(*left.run, x, end), between(*right.run, x, end));
        else if (left.run && operation != COMMON)
            append(out, between(*left.run, x, end));
        else if (right.run && operation == UNION)
            append(out, between(*right.run, x, end));
        x = end;
    }
}

Cells cells_union(Job *job, Cells a, Cells b)
{
    return combined(job, UNION, a, b);
}

Cells cells_common(Job *job, Cells a, Cells b)
{
    return combined(job, COMMON, a, b);
}

Cells cells_without(Job *job, Cells a, Cells b)
{
    return combined(job, WITHOUT, a, b);
}

/* `count` copies, `stride` > 0 apart. */
static Cells repeated(Job *job, Cells cells, int64_t stride, int64_t count)
{
    if (!cells.count || count == 1) return cells;
    Run run = *cells.at;
    int64_t end = LAST(cells).end, last_end = end + stride * (count - 1);
    int64_t reach = next_cell(&run, run.end) - run.start;
    if (cells.count == 1 && reach >= stride && (!run.period || stride % run.period == 0))
        return tidied(job, between(run, run.start, last_end));
    if (end - run.start <= stride)
        return tidied(job,
                      (Run){run.start, last_end, stride, run.start, cells_shifted(job, cells, -run.start)});

    /* The copies interleave. */
    if (cells.count > 1) {
        int half = cells.count / 2;
        return cells_union(job, repeated(job, (Cells){cells.at, half}, stride, count),
                           repeated(job, (Cells){cells.at + half, cells.count - half}, stride, count));
    }
    if (stride < run.period) { /* the shorter step goes inside */
        int64_t periods = reach / run.period;
        Cells inner = repeated(job, one_period(job, run, run.start), stride, count);
        Cells rest = tidied(job, between(run, run.start + periods * run.period, run.end));
        return cells_union(job, repeated(job, inner, run.period, periods),
                           repeated(job, rest, stride, count));
    }
    Cells half = repeated(job, cells, stride, count - count / 2);
    return cells_union(job, half, cells_shifted(job, half, stride * (count / 2)));
}

Cells cells_swept(Job *job, Cells cells, int64_t stride, int64_t first, int64_t end)
{
    if (first >= end) return (Cells){0};
    if (stride == 0) return cells;
    Cells lowest = cells_shifted(job, cells, stride * (stride > 0 ? first : end - 1));
    return repeated(job, lowest, stride > 0 ? stride : -stride, end - first);
}

void pile_add(Job *job, Pile *pile, Cells cells)
{
    if (!cells.count) return;
    while (pile->count && LAST(*pile).count <= MAX(SMALL_PART, 2 * cells.count))
        cells = cells_union(job, pile->at[--pile->count], cells);
    PUSH(job, *pile, cells);
}

Cells pile_cells(Job *job, Pile *pile)
{
    for (; pile->count > 1; pile->count--)
        pile->at[pile->count - 2] = cells_union(job, pile->at[pile->count - 2], LAST(*pile));
    return pile->count ? pile->at[0] : (Cells){0};
}

Cells cells_without_pile(Job *job, Cells cells, const Pile *pile)
{
    EACH(part, *pile) cells = cells_without(job, cells, *part);
    return cells;
}
