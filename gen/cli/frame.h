/* A frame is the memory for calls of one kernel on one engine. Each argument, packed copy and the scratch
 * is a mapping of its own between two unreadable pages. Inputs are read-only, and every byte that holds no
 * value yet is POISON, which as a float is a NaN. */
#ifndef KILN_GEN_CLI_FRAME_H
#define KILN_GEN_CLI_FRAME_H

#include "backends/call.h"
#include "gen/cli/engine.h"
#include "gen/cli/pool.h"

enum { POISON = 0xFF };

typedef enum {
    PLACE_AT_END,   /* against the unreadable page above */
    PLACE_AT_START, /* against the one below */
    PLACE_APART,    /* on cache lines, each at its own offset in a page, for timing */
} Placement;

typedef struct {
    char *pages, *start;
    size_t bytes; /* of the pages, without the guards */
    bool sparse;  /* nearly all gaps, which are left alone so that they need no memory */
} Region;

typedef struct Frame Frame;
struct Frame {
    const Engine *engine;
    const Kernel *kernel;
    const void *const *inputs; /* row-major cells for each parameter, and NULL for each result */
    int threads;
    Placement placement;
    void (*work)(Job *job, Frame *frame);
    void *data; /* for `work` */

    LIST(Region) regions; /* the arguments' come first */
    void **arguments;
    kiln_context context;
    Symbol entry;
    Call *call;
};

/* Sets up the frame from its first fields, does its `work`, and unmaps it however that ends. */
void with_frame(Job *job, Frame frame);

/* Gives the kernel's status. */
int frame_call(Job *job, const Frame *frame);
/* The same, but anything other than KILN_OK is a failure. */
void frame_call_or_fail(Job *job, const Frame *frame);
/* How long one call takes at best. */
double frame_seconds(Job *job, const Frame *frame);
/* An argument's cells, row-major, in the arena. */
void *frame_cells(Job *job, const Frame *frame, int argument);
/* Whether the gaps and surroundings of a written argument are as they were. It wipes the cells. */
bool frame_surroundings_intact(Job *job, const Frame *frame, int argument);

static inline size_t dense_bytes(const Argument *argument)
{
    return (size_t)array_bytes(argument->type, argument->shape);
}

#endif
