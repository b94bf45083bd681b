/* Seeded random numbers for property tests. */
#ifndef KILN_TESTS_IR_DRAW_H
#define KILN_TESTS_IR_DRAW_H

#include <stdint.h>

/* From `low` to `high`, both included. */
static inline int64_t draw(uint64_t *state, int64_t low, int64_t high)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((*state >> 24) % (uint64_t)(high - low + 1));
}

#endif
