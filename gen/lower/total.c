#include "gen/lower/total.h"

#include <math.h>

static Instr *choose(Builder *b, Instr *condition, Instr *x, Instr *y)
{
    return build_apply(b, OP_SELECT, x->type, condition, x, y);
}

static bool wants_greatest(FoldKind kind)
{
    return kind == FOLD_MAX || kind == FOLD_ARGMAX;
}

Bits fold_identity(FoldKind kind, Type type)
{
    if (kind < FOLD_MAX) return bits_of_integer(type, kind == FOLD_PRODUCT);
    bool highest = !wants_greatest(kind);
    if (type_is_float(type)) return bits_of_double(type, highest ? INFINITY : -INFINITY);
    if (type <= TYPE_U8) return bits_of_integer(type, highest ? UINT8_MAX : 0);
    return sign_bit(type) - highest;
}

/* Gives `earlier` on a tie or if it is NaN, and misses a NaN in `x`. */
static Instr *better(Builder *b, Op op, Instr *x, Instr *earlier)
{
    return earlier && earlier != x ? build_binary(b, op, x, earlier) : x;
}

static Instr *extreme(Builder *b, FoldKind kind, Instr *total, Instr *x, Instr *y)
{
    const Target *target = b->function->target;
    /* A position's test for a new best would take +0.0 for better than -0.0. */
    bool ieee = target->ieee_extremes && kind < FOLD_ARGMAX && type_is_float(x->type) &&
                x->lanes * type_size(x->type) == target->vector_bytes;
    Op op = wants_greatest(kind) ? (ieee ? OP_IEEE_MAX : OP_GREATER_OF) : (ieee ? OP_IEEE_MIN : OP_LESSER_OF);
    Instr *best = better(b, op, better(b, op, y, x), total);
    if (ieee || !type_is_float(x->type)) return best;
    /* The NaN has every bit set, so the choice is one OR, and one NaN is like the next. */
    Instr *nan = build_splat(b, x->type, x->lanes, all_bits(x->type));
    return choose(b, build_binary(b, OP_UNORDERED, x, y), nan, best);
}

static Instr *same_bits(Builder *b, Instr *x, Instr *y)
{
    if (type_is_float(x->type)) {
        x = build_bits(b, x);
        y = build_bits(b, y);
    }
    return build_binary(b, OP_EQ, x, y);
}

Total total_with_pair(Builder *b, FoldKind kind, Total total, Total x, Instr *y)
{
    Instr *best = extreme(b, kind, total.value, x.value, y);
    if (!total.value || !total.position) return (Total){best, x.position, x.leader};
    Instr *stays = same_bits(b, best, total.value);
    return (Total){best, choose(b, stays, total.position, x.position),
                   x.leader ? choose(b, stays, total.leader, x.leader) : NULL};
}

Total total_with(Builder *b, Fold fold, Total total, Total term, Instr *factor)
{
    Instr *x = term.value;
    if (fold.kind >= FOLD_MAX) return total_with_pair(b, fold.kind, total, term, x);
    if (factor && fold.fused && type_is_float(x->type))
        return (Total){build_apply(b, OP_FMA, x->type, x, factor, total.value)};
    if (factor) x = build_binary(b, OP_MUL, x, factor);
    return (Total){build_binary(b, fold.kind == FOLD_PRODUCT ? OP_MUL : OP_ADD, total.value, x)};
}

/* Whether `x` is as good as the best of some terms, of which it is one. */
static Instr *is_best(Builder *b, Instr *x, Instr *best)
{
    if (!type_is_float(x->type)) return same_bits(b, x, best);
    Instr *equal = build_binary(b, OP_EQ, x, best);
    return build_binary(b, OP_OR, equal, build_binary(b, OP_UNORDERED, x, x));
}

Total total_unpaired(Builder *b, Total total, int gap)
{
    Instr *position = total.position;
    Instr *next =
        build_binary(b, OP_ADD, position, build_splat(b, position->type, position->lanes, (Bits)gap));
    return (Total){total.value, choose(b, is_best(b, total.leader, total.value), position, next)};
}

/* The total's position if it is as good as `best`, else one that loses to any other. */
static Instr *claim(Builder *b, Total total, Instr *best)
{
    Instr *position = total.position, *wins = is_best(b, total.value, best);
    return choose(b, wins, position,
                  build_splat(b, position->type, position->lanes, fold_identity(FOLD_MIN, position->type)));
}

Total totals_joined(Builder *b, FoldKind kind, Total x, Total y)
{
    Instr *value = total_with(b, (Fold){kind}, (Total){x.value}, (Total){y.value}, NULL).value;
    if (!x.position) return (Total){value};
    Instr *first = claim(b, x, value);
    return (Total){value, build_binary(b, OP_LESSER_OF, first, claim(b, y, value))};
}

Instr *total_finished(Builder *b, FoldKind kind, Total total)
{
    Instr *x = total.value;
    if (total.position) return total.position;
    if (kind < FOLD_MAX || !type_is_float(x->type)) return x;
    return build_binary(b, OP_ADD, x, build_splat(b, x->type, x->lanes, 0)); /* -0.0 becomes +0.0 */
}
