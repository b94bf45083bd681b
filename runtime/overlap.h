#define KILN_OVERLAPS(a, a_bytes, b, b_bytes) \
    ((uintptr_t)(a) - (uintptr_t)(b) + ((uintptr_t)(a_bytes)-1) < (uintptr_t)(a_bytes) + (b_bytes)-1)
