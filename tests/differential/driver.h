/* For the programs that program.py writes. Arguments come from inputs.bin, each placed against a page that
 * cannot be touched. Those that a kernel wrote are printed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { POISON = 0xFF };

static void *guarded(size_t bytes, int at_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes / page + 1) * page;
    char *pages = aligned_alloc(page, room + 2 * page);
    if (!pages || mprotect(pages, page, PROT_NONE) || mprotect(pages + page + room, page, PROT_NONE)) exit(1);
    return (char *)memset(pages + page, POISON, room) + (at_end ? room - bytes : 0);
}

__asm__(".pushsection .rodata\ninputs: .incbin \"inputs.bin\"\n.popsection");
extern const char inputs[];

static void *received(size_t bytes, int at_end)
{
    static const char *next = inputs;
    next += bytes;
    return memcpy(guarded(bytes, at_end), next - bytes, bytes);
}

/* As letters, since an emulator's console may not carry every byte. */
static void print(const unsigned char *cells, size_t bytes)
{
    for (size_t i = 0; i < 2 * bytes; i++)
        putchar_unlocked("0123456789abcdef"[cells[i / 2] >> (i % 2 ? 0 : 4) & 15]);
}

static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count)
{
    (void)pool;
    while (count--) task(closure, count);
}
