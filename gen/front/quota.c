#include "gen/front/quota.h"

#include <pthread.h>

/* Asking where the stack ends is slow, so a plan that stays within SHALLOW_BYTES never does. */
enum { SHALLOW_BYTES = 12 << 10, SPARE_BYTES = 32 << 10 };

void guard_stack(Job *job, StackGuard *guard, Place place)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    guard->start = MAX(guard->start, here);
    if (guard->start - here < SHALLOW_BYTES) return;
    if (!guard->floor) {
        void *lowest = NULL;
        size_t size = 0;
        pthread_attr_t attributes;
        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &lowest, &size);
            pthread_attr_destroy(&attributes);
        }
        guard->floor = (uintptr_t)lowest + SPARE_BYTES;
    }
    /* Far below the floor is not this thread's stack at all, but a coroutine's. */
    if (here < guard->floor && guard->floor - here < SPARE_BYTES)
        fail(job, place, "nesting and call depth together are too deep for this thread's stack");
}
