/* What a loop needs from around it, so that it can become a function of its own. */
#ifndef KILN_BACKENDS_CAPTURES_H
#define KILN_BACKENDS_CAPTURES_H

#include "ir/loop.h"

/* Each once, in order of first use. */
typedef struct {
    Block values;    /* made outside the loop, other than constants; the loop's own args[0] too */
    Block constants; /* INSTR_CONSTANTs made outside it, which are cheaper to make again than to pass */
    Buffers buffers; /* parameters, and temporaries declared outside it; never a BUFFER_CONSTANT */
    bool checks;     /* it holds an INSTR_CHECK */
    bool streams;    /* it holds an INSTR_STREAM, so a task must fence */
    bool forks;      /* it is or holds a parallel loop */
    bool declares_shared, declares_task; /* it holds an INSTR_DECLARE in that part of the scratch */
    int instructions;
} Captures;

Captures captures_of(Job *job, const Instr *loop);
/* The same for any block. Of a function's body, `buffers` are the parameters that it uses. */
Captures captures_of_block(Job *job, Block block);

/* The parallel loop and those directly inside it that share their passes with it, outermost first. */
Block parallel_nest(Job *job, Instr *loop);

#endif
