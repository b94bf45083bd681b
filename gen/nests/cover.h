/* concat, stack and pad are writes over a filled array. If they do not overlap they can happen in any
 * order, and only what they leave needs filling. */
#ifndef KILN_GEN_NESTS_COVER_H
#define KILN_GEN_NESTS_COVER_H

#include "ir/graph.h"

/* A window without lookups, and what goes there. */
typedef struct {
    Shape shape;
    Window window;
    const Node *source;
} Part;

typedef LIST(Part) Parts;

/* If the parts are boxes that do not overlap, appends boxes of `fill` that cover the rest of it. */
bool cover_array(Job *job, const Node *fill, Parts *parts);

#endif
