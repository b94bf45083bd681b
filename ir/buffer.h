/* Memory, as nests and the loop IR see it. A buffer never changes once it is in use. */
#ifndef KILN_IR_BUFFER_H
#define KILN_IR_BUFFER_H

#include "ir/signature.h"

typedef enum {
    BUFFER_INPUT,     /* only read */
    BUFFER_MUTABLE,   /* holds values on entry, and may be written */
    BUFFER_RESULT,    /* holds nothing on entry, and every cell is written */
    BUFFER_CONSTANT,  /* `data`, embedded in the output at a multiple of 64 bytes */
    BUFFER_TEMPORARY, /* on the stack or in scratch */
} BufferKind;

typedef struct {
    BufferKind kind;
    Type type;
    int64_t cells; /* from the first to the last, gaps included */
    /* The argument it stands for, if any. Unless `packed`, that says which cells are gaps, and
     * whether the one cell comes by value. */
    const Argument *argument;
    bool packed;      /* in the layout that kiln chose for a Packed argument */
    bool starts_page; /* if it is on the stack */
    const void *data;
} Buffer;

typedef LIST(const Buffer *) Buffers;

static inline int64_t buffer_bytes(const Buffer *buffer)
{
    return buffer->cells * type_size(buffer->type);
}

static inline bool buffer_is_read_only(const Buffer *buffer)
{
    return buffer->kind == BUFFER_INPUT || buffer->kind == BUFFER_CONSTANT;
}

static inline bool buffer_has_gaps(const Buffer *buffer)
{
    return buffer->argument && !buffer->packed && buffer->argument->layout == LAYOUT_STRIDED;
}

static inline Buffer *temporary_buffer(Job *job, Type type, int64_t cells)
{
    return duplicate(job, &(Buffer){BUFFER_TEMPORARY, type, cells}, 1, sizeof(Buffer));
}

#endif
