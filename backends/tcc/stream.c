#include "backends/tcc/stream.h"

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define KILN_FOR for
#include "runtime/stream.h"

static void stream_line(char *to, const char *from)
{
#ifdef __SSE2__
    for (int i = 0; i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
#else
    memcpy(to, from, 64);
#endif
}

void kiln_stream(void *to, const void *from, size_t bytes)
{
    KILN_STREAM(stream_line, to, from, bytes);
}

void kiln_fence(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}
