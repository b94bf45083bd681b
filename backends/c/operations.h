/* The primitive operations, on C expressions. */
#ifndef KILN_BACKENDS_C_OPERATIONS_H
#define KILN_BACKENDS_C_OPERATIONS_H

#include "backends/c/spell.h"

/* Without mask registers, a vector of bools is held as integers of all ones or all zeros. This is the
 * form of one that comes from comparing vectors of `form`, or that selects between them. */
Form mask_form(const Unit *unit, Form form);
/* The same bools in another form. */
Expr convert_mask(Unit *unit, Expr mask, Form form);

/* `type` is the result's. The bools of a logical operation have one form, and a selection's bool has the
 * mask_form of what it selects. CONVERT from bool is spell_select of 1 and 0. */
Expr spell_primitive(Unit *unit, Op op, Type type, const Expr *operands);
Expr spell_compare(Unit *unit, Op op, Expr a, Expr b);
Expr spell_select(Unit *unit, Expr mask, Expr a, Expr b);
/* Hides a float from the optimiser, where there is one. */
Expr opaque(Unit *unit, Expr x);

/* `pointer` is the first cell's address. */
Expr load_vector(Unit *unit, const char *pointer, Form form, int active);
const char *store_vector(Unit *unit, const char *pointer, Expr value, int active);
/* The eight bytes there, as a double that can be read or assigned. */
Expr pair_at(Unit *unit, const char *pointer);

#endif
