/* INSTR_STREAM for libtcc's code. It is no routine, since those would fence at the end of every call. */
#ifndef KILN_BACKENDS_TCC_STREAM_H
#define KILN_BACKENDS_TCC_STREAM_H

#include <stddef.h>

void kiln_stream(void *to, const void *from, size_t bytes);
void kiln_fence(void);

#endif
