/* Scratch for a caller who gave none. A freestanding program has no heap, unless it defines these. */
#ifndef KILN_MALLOC
#if __STDC_HOSTED__
void *malloc(size_t bytes);
void free(void *memory);
#define KILN_MALLOC(bytes) malloc(bytes)
#define KILN_FREE(memory) free(memory)
#else
#define KILN_MALLOC(bytes) NULL
#define KILN_FREE(memory) (void)(memory)
#endif
#endif

#define KILN_NEXT_LINE(memory) ((char *)(memory) + (-(uintptr_t)(memory)&63))
