/* Keeps small state in registers. A load of cells that were just stored takes them from the stored values,
 * and a loop hands such cells from each pass to the next:
 *
 *     for t:                              s = load state
 *         s = load state          ->      for t, carrying s:
 *         store state, f(s)                   store state, s = f(s)
 *
 * The stores stay, since nothing waits for them, unless no load of their temporary is left. */
#ifndef KILN_GEN_LOWER_FORWARD_H
#define KILN_GEN_LOWER_FORWARD_H

#include "ir/loop.h"

void forward_stores(Job *job, Function *function);

#endif
