/* For the programs that program.py writes. Arguments come from standard input, each placed against a page
 * that cannot be touched, and those that a kernel wrote go to standard output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { POISON = 0xFF };

static void *guarded(size_t bytes, int at_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
    char *pages = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, room, PROT_READ | PROT_WRITE) != 0) abort();
    return (char *)memset(pages + page, POISON, room) + (at_end ? room - bytes : 0);
}

static void *received(size_t bytes, int at_end)
{
    void *cells = guarded(bytes, at_end);
    if (fread(cells, 1, bytes, stdin) != bytes) abort();
    return cells;
}

static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count)
{
    (void)pool;
    while (count--) task(closure, count);
}
