/* Less than a cache line. */
static inline __attribute__((always_inline)) void kiln_copy(char *to, const char *from, size_t bytes)
{
    size_t at = 0;
    KILN_FOR(; at + 16 <= bytes; at += 16) __builtin_memcpy(to + at, from + at, 16);
    KILN_FOR(; at + 4 <= bytes; at += 4) __builtin_memcpy(to + at, from + at, 4);
    KILN_FOR(; at < bytes; at++) to[at] = from[at];
}

/* Copies, and leaves the whole lines of the destination to `copy_line`. */
#define KILN_STREAM(copy_line, destination, source, bytes) \
    do { \
        char *to__ = (char *)(destination); \
        const char *from__ = (const char *)(source); \
        size_t head__ = -(uintptr_t)to__ & 63, at__ = head__ < (bytes) ? head__ : (bytes); \
        kiln_copy(to__, from__, at__); \
        KILN_FOR(; at__ + 64 <= (bytes); at__ += 64) copy_line(to__ + at__, from__ + at__); \
        kiln_copy(to__ + at__, from__ + at__, (bytes)-at__); \
    } while (0)
