/* Runs the verifier's two halves, and gives a small kernel a second, exact chance. */
#include "ir/verify.h"

enum { MAX_ENUMERATED = 50000 };

typedef struct {
    const char *name;
    const Function *function;
} Subject;

/* About how many accesses and passes a block runs. `integers` are those of the call that it is in. */
static double steps_in(Block block, const Function *function, const int64_t *integers)
{
    double steps = 1;
    EACH(each, block) {
        const Instr *instr = *each;
        int64_t passes = instr->kind == INSTR_LOOP && !instr->args[0] ? instr->count : 1;
        for (int i = 0; integers && i < function->integers.count; i++)
            if (instr->kind == INSTR_LOOP && instr->args[0] == function->integers.at[i]) passes = integers[i];
        if (instr->address.buffer) steps++;
        if (instr->body.count) steps += (double)MAX(passes, 0) * steps_in(instr->body, function, integers);
        if (instr->callee) steps += steps_in(instr->callee->body, instr->callee, instr->integers);
    }
    return steps;
}

static void reason_on_loops(Job *job, void *data)
{
    const Subject *subject = data;
    verify_memory(job, subject->name, subject->function, false);
}

Proof verify(Job *job, const char *name, const Function *function)
{
    Mark mark = job_mark(job);
    Proof proof = verify_form(job, name, function);
    if (!attempt(job, reason_on_loops, &(Subject){name, function})) {
        if (job->out_of_memory || steps_in(function->body, function, NULL) > MAX_ENUMERATED) fail_again(job);
        verify_memory(job, name, function, true);
        proof.enumerated = true;
    }
    job_release(job, mark);
    return proof;
}
