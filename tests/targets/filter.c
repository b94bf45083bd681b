/* A Cortex-M program without libc or libm, for an emulator that answers Linux's system calls. It reads a
 * kernel's one input, and writes its one result. */
#include "kernels.h"

enum { EXIT = 1, READ = 3, WRITE = 4 };

__attribute__((naked)) static int system_call(int first, void *buffer, size_t bytes, int number)
{
    __asm__("push {r7, lr}\n mov r7, r3\n svc 0\n pop {r7, pc}");
}

/* The compiler may call it to copy a struct. */
void *memcpy(void *to, const void *from, size_t bytes)
{
    while (bytes--) ((volatile char *)to)[bytes] = ((const char *)from)[bytes];
    return to;
}

void start(void)
{
    static double in[1 << 18], out[1 << 16];
    int bytes = system_call(0, in, sizeof in, READ), status = k((void *)in, (void *)out);
    system_call(1, out, bytes / 3, WRITE);
    system_call(status, NULL, 0, EXIT);
}
