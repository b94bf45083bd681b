/* Shuffles. Compilers do well only between vectors of one width, so a change of width is spelled apart,
 * as a part, a concatenation or a widening. gcc has no notion of a lane that does not matter, so each
 * such lane is given the pick that makes the whole look like one instruction. */
#include "backends/c/spell.h"

#include <string.h>

/* Over the lanes that C holds. Those of the second vector start at `lanes`, or at a source's own. */
typedef struct {
    int at[MOST_HELD_LANES];
    int lanes;
} Picks;

/* Takes the pattern if it agrees with every pick that matters. */
static bool adopt(Picks *picks, const Picks *pattern)
{
    for (int lane = 0; lane < picks->lanes; lane++)
        if (picks->at[lane] != ANY_LANE && picks->at[lane] != pattern->at[lane]) return false;
    *picks = *pattern;
    return true;
}

/* Runs of `run` lanes that move whole; one lane that stays in place makes a blend. */
static Picks as_runs(const Picks *picks, int run)
{
    Picks pattern = {.lanes = picks->lanes};
    for (int first = 0; first < picks->lanes; first += run) {
        int from = first;
        for (int lane = first; lane < first + run; lane++)
            if (picks->at[lane] != ANY_LANE) from = picks->at[lane] / run * run;
        if (run == 1) from = from / picks->lanes * picks->lanes + first;
        for (int lane = 0; lane < run; lane++) pattern.at[first + lane] = from + lane;
    }
    return pattern;
}

/* The lower or upper halves of each group of both vectors, interleaved. */
static Picks as_unpack(int lanes, int group, bool upper, bool swapped)
{
    Picks pattern = {.lanes = lanes};
    for (int lane = 0; lane < lanes; lane++)
        pattern.at[lane] =
            lane / group * group + upper * group / 2 + lane % group / 2 + (lane % 2 != swapped) * lanes;
    return pattern;
}

/* The same picks within each group. One that no group cares about follows its neighbour. */
static Picks as_periodic(const Picks *picks, int group)
{
    Picks pattern = {.lanes = picks->lanes};
    for (int position = 0; position < group; position++) {
        int pick = position;
        for (int flip = 1; flip >= 0; flip--)
            for (int lane = position ^ flip; lane < picks->lanes; lane += group)
                if (picks->at[lane] != ANY_LANE)
                    pick = picks->at[lane] / picks->lanes * picks->lanes + picks->at[lane] % group;
        for (int first = 0; first < picks->lanes; first += group) pattern.at[first + position] = first + pick;
    }
    return pattern;
}

static void settle(Picks *picks, Type type)
{
    int group = LEAST_VECTOR_BYTES / type_size(type), some = 0;
    for (int lane = picks->lanes - 1; lane >= 0; lane--)
        if (picks->at[lane] != ANY_LANE) some = picks->at[lane];
    const Picks patterns[] = {as_runs(picks, 1),
                              as_unpack(picks->lanes, group, false, false),
                              as_unpack(picks->lanes, group, true, false),
                              as_unpack(picks->lanes, group, false, true),
                              as_unpack(picks->lanes, group, true, true),
                              as_periodic(picks, group),
                              as_runs(picks, group)};
    bool two_sources = false;
    for (int lane = 0; lane < picks->lanes; lane++) two_sources |= picks->at[lane] >= picks->lanes;
    for (int i = 0; i < COUNT_OF(patterns); i++) {
        bool is_unpack = i >= 1 && i <= 4;
        if ((two_sources || !is_unpack) && adopt(picks, &patterns[i])) return;
    }
    for (int lane = 0; lane < picks->lanes; lane++)
        if (picks->at[lane] == ANY_LANE) picks->at[lane] = some;
}

/* Whether lane i is i % period wherever it matters. */
static bool counts_up(const Picks *picks, int period)
{
    for (int lane = 0; lane < picks->lanes; lane++)
        if (picks->at[lane] != ANY_LANE && picks->at[lane] != lane % period) return false;
    return true;
}

static Expr same_width(Unit *unit, Expr a, Expr b, Picks picks)
{
    if (counts_up(&picks, picks.lanes)) return a;
    settle(&picks, a.form.type);
    bool blends = has_helper(unit, "blend", a.form) && b.text;
    unsigned from_b = 0;
    for (int lane = 0; blends && lane < picks.lanes; lane++) {
        blends = picks.at[lane] % picks.lanes == lane;
        from_b |= (unsigned)(picks.at[lane] != lane) << lane;
    }
    if (blends) return call_helper(unit, "blend", a.form, "%s, %s, 0x%x", a.text, b.text, from_b);
    Text list = {unit->job};
    for (int lane = 0; lane < picks.lanes; lane++) put(&list, ", %d", picks.at[lane]);
    return call_helper(unit, "shuffle", a.form, "%s, %s%s", a.text, b.text ? b.text : a.text,
                       text_string(&list));
}

static Expr widened(Unit *unit, Expr x, int lanes)
{
    while (x.text && held_lanes(x.form) < lanes)
        x = call_helper(unit, "widen", (Form){x.form.type, 2 * held_lanes(x.form)}, "%s", x.text);
    return x;
}

static Expr part(Unit *unit, Expr x, int lanes, int number)
{
    if (!x.text) return x;
    Expr result =
        call_helper(unit, 2 * lanes == x.form.lanes ? "half" : "quarter", x.form, "%s, %d", x.text, number);
    result.form.lanes = lanes;
    return result;
}

static Expr to_wider(Unit *unit, Expr a, Expr b, Picks picks)
{
    int from = held_lanes(a.form);
    Form twice = {a.form.type, 2 * from};
    if (b.text && counts_up(&picks, picks.lanes))
        return widened(unit, call_helper(unit, "concat", twice, "%s, %s", a.text, b.text), picks.lanes);
    if (!counts_up(&picks, picks.lanes) && counts_up(&picks, from) && twice.lanes == picks.lanes)
        return call_helper(unit, "concat", twice, "%s, %s", a.text, a.text);
    for (int lane = 0; lane < picks.lanes; lane++)
        if (picks.at[lane] >= from) picks.at[lane] += picks.lanes - from;
    return same_width(unit, widened(unit, a, picks.lanes), widened(unit, b, picks.lanes), picks);
}

static Expr to_narrower(Unit *unit, Expr a, Expr b, Picks picks)
{
    int from = a.form.lanes, to = picks.lanes, parts[2] = {-1, -1};
    bool one_part_each = true;
    Picks within = picks;
    for (int lane = 0; lane < to; lane++) {
        if (picks.at[lane] == ANY_LANE) continue;
        int source = picks.at[lane] / from, number = picks.at[lane] % from / to;
        one_part_each &= parts[source] < 0 || parts[source] == number;
        parts[source] = number;
        within.at[lane] = source * to + picks.at[lane] % to;
    }
    if (one_part_each)
        return same_width(unit, part(unit, a, to, MAX(parts[0], 0)), part(unit, b, to, MAX(parts[1], 0)),
                          within);
    while (picks.lanes < from) picks.at[picks.lanes++] = ANY_LANE;
    return part(unit, same_width(unit, a, b, picks), to, 0);
}

static Expr of_scalars(Unit *unit, Expr a, Expr b, Form form, const Picks *picks)
{
    if (!b.text) return call_helper(unit, "splat", form, "%s", a.text);
    Text cells = {unit->job};
    for (int lane = 0; lane < picks->lanes; lane++)
        put(&cells, "%s%s", lane ? ", " : "", picks->at[lane] == 1 ? b.text : picks->at[lane] ? "0" : a.text);
    return expr(unit, form, "((%s){%s})", form_name(unit, form), text_string(&cells));
}

Expr spell_shuffle(Unit *unit, Expr a, Expr b, int lanes, const int *picks, bool whole)
{
    Form form = {a.form.type, lanes};
    int from = held_lanes(a.form);
    if (lanes == 1) {
        Expr source = picks[0] >= a.form.lanes ? b : a;
        if (from == 1) return source;
        int lane = MAX(picks[0], 0) % a.form.lanes;
        if (lane == 0 && has_helper(unit, "first_lane", a.form))
            return (Expr){call_helper(unit, "first_lane", a.form, "%s", source.text).text, form};
        return expr(unit, form, strchr(source.text, '(') ? "(%s)[%d]" : "%s[%d]", source.text, lane);
    }
    Picks held = {.lanes = held_lanes(form)};
    for (int lane = 0; lane < held.lanes; lane++) {
        int pick = lane < lanes || whole ? picks[lane % lanes] : ANY_LANE;
        held.at[lane] = pick >= a.form.lanes ? pick - a.form.lanes + from : pick;
    }
    if (from == 1) return of_scalars(unit, a, b, form, &held);
    Expr result = from == held.lanes  ? same_width(unit, a, b, held)
                  : from < held.lanes ? to_wider(unit, a, b, held)
                                      : to_narrower(unit, a, b, held);
    return (Expr){result.text, form};
}
