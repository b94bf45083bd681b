/* What each primitive does to single cells: the meaning that every back end must match. */
#ifndef KILN_IR_CELL_H
#define KILN_IR_CELL_H

#include "ir/op.h"

#include <string.h>

/* `type` is the first operand's. Operands that `op` lacks are ignored. */
Bits cell_apply(Op op, Type type, Type result, Bits a, Bits b, Bits c);

static inline Bits cell_load(Type type, const void *cells, int64_t position)
{
    const char *at = (const char *)cells + position * type_size(type);
    if (type_size(type) == 1) return type == TYPE_BOOL ? *at != 0 : (unsigned char)*at;
    Bits bits = 0;
    if (type_size(type) == 4)
        memcpy(&bits, at, 4);
    else
        memcpy(&bits, at, 8);
    return bits;
}

static inline void cell_store(Type type, void *cells, int64_t position, Bits bits)
{
    char *at = (char *)cells + position * type_size(type);
    if (type_size(type) == 1)
        *at = (char)bits;
    else if (type_size(type) == 4)
        memcpy(at, &bits, 4);
    else
        memcpy(at, &bits, 8);
}

#endif
