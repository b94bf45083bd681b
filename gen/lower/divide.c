/* With y the rounded 1 / d, take q = a * y and then q - (q * d - a) * y, each with one rounding. That is the
 * correctly rounded a / d as long as nothing overflows or underflows, and it keeps the sign of a zero if d is
 * positive. If any lane is outside that, the divider does the vectors again. */
#include "gen/lower/divide.h"

#include <assert.h>
#include <math.h>

/* Powers of two: divisors are within this of 1, and a dividend that is not zero is above its inverse square.
 */
enum { REACH = 40 };

static Instr *constant_like(Builder *b, const Instr *x, Bits bits)
{
    return build_splat(b, x->type, x->lanes, bits);
}

/* NaN for a divisor out of reach, so that its quotients show it. Integers compare without raising a flag. */
static Instr *reciprocal(Builder *b, Instr *divisor)
{
    Type type = divisor->type;
    Instr *bits = build_bits(b, divisor);
    Instr *above =
        build_binary(b, OP_LT, constant_like(b, bits, bits_of_double(type, ldexp(1, -REACH))), bits);
    Instr *below =
        build_binary(b, OP_LT, bits, constant_like(b, bits, bits_of_double(type, ldexp(1, REACH))));
    Instr *safe = build_apply(b, OP_SELECT, type, build_binary(b, OP_AND, above, below), divisor,
                              constant_like(b, divisor, bits_of_double(type, NAN)));
    return build_binary(b, OP_DIV, constant_like(b, divisor, bits_of_double(type, 1)), safe);
}

/* Integers in the order of the magnitudes, except that zero wraps round to be the greatest. */
static Instr *ranked(Builder *b, Instr *x)
{
    Instr *bits = build_bits(b, x), *greatest = constant_like(b, bits, sign_bit(x->type) - 1);
    return build_binary(b, OP_ADD, build_binary(b, OP_AND, bits, greatest), greatest);
}

void divide_by_shared(Builder *b, int count, Operands *operands, Instr **quotients)
{
    Type type = operands[0][0]->type;
    Instr *least = NULL;
    /* The divider works alongside, on the others. */
    for (int taken = count * b->function->target->reciprocals / 4; count > taken; count--)
        quotients[count - 1] = build_binary(b, OP_DIV, operands[count - 1][0], operands[count - 1][1]);
    assert(count > 0);
    for (int i = 0; i < count; i++) {
        Instr *a = operands[i][0], *d = operands[i][1], *y = reciprocal(b, d),
              *q = build_binary(b, OP_MUL, a, y);
        Instr *excess = build_apply(b, OP_FMA, type, q, d, build_binary(b, OP_NEG, a, NULL));
        quotients[i] = build_apply(b, OP_FMA, type, excess, build_binary(b, OP_NEG, y, NULL), q);
        least = least ? build_binary(b, OP_LESSER_OF, ranked(b, a), least) : ranked(b, a);
    }
    Instr *doubt =
        build_binary(b, OP_LT, least,
                     constant_like(b, least, sign_bit(type) | bits_of_double(type, ldexp(1, -2 * REACH))));
    /* An overflow leaves NaN too. */
    for (int i = 0; i < count; i += 2)
        doubt = build_binary(b, OP_OR, doubt,
                             build_binary(b, OP_UNORDERED, quotients[i], quotients[MIN(i + 1, count - 1)]));
    build_loop(b, 0, doubt);
    for (int i = 0; i < count; i++) {
        quotients[i] = build_carry(b, quotients[i]);
        quotients[i]->args[1] = build_binary(b, OP_DIV, operands[i][0], operands[i][1]);
    }
    build_end(b);
}
