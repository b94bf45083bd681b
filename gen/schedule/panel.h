/* A product's operand in panels: [its other axes][panel][folded axes][width], which is the order in which a
 * register tile reads it. Packed arguments, constants and copies made during a call all use it. */
#ifndef KILN_GEN_SCHEDULE_PANEL_H
#define KILN_GEN_SCHEDULE_PANEL_H

#include "ir/nest.h"

typedef struct {
    int expr; /* its load */
    const Access *access;
    int axis; /* a kept axis along which only this operand varies, the contiguous one if it can be; or -1 */
    int64_t reuse; /* how often each cell is read */
    int64_t cells; /* that are read, counting those of overlapping windows again */
} Operand;

/* Whether the nest is a product whose operand `which` (0 or 1) is a plain load. */
bool product_operand(const Nest *nest, int which, Operand *operand);

/* Whether a product's lanes are whole vectors of terms, which this operand does not have side by side. */
bool wants_rows(const Nest *nest, const Operand *operand);

typedef struct {
    Nest *copy, *product; /* not yet normalized: both have the panels as axis `axis` */
    int axis;
    int64_t cells; /* that the copy spans */
} Panels;

/* Panels of `width` over `count` points from `start` along the operand's axis, which `width` divides. They
 * go to `place`, of which only the strides are left to fill in. Rows are `pitch` cells apart; panels of one
 * point are rows of terms, and are padded. */
Panels into_panels(Job *job, const Nest *nest, const Operand *operand, int64_t start, int64_t count,
                   int64_t width, int64_t pitch, Access place);

#endif
