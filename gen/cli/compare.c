#include "gen/cli/compare.h"

#include "gen/cli/samples.h"
#include "ir/cell.h"

#include <math.h>
#include <string.h>

static void record_outcome(Job *job, Frame *frame)
{
    Outcome *outcome = frame->data;
    const Signature *signature = &frame->kernel->graph->signature;
    *outcome = (Outcome){frame_call(job, frame), NEW_ARRAY(job, const void *, signature->arguments.count)};
    for (int i = 0; i < signature->arguments.count && outcome->status == KILN_OK; i++)
        if (signature->arguments.at[i].role != ROLE_INPUT) outcome->cells[i] = frame_cells(job, frame, i);
}

const void *const *try_samples(Job *job, Frame frame, bool tame, Outcome *outcome)
{
    frame.work = record_outcome;
    frame.data = outcome;
    Mark mark = job_mark(job);
    for (Sampling sampling = {.tame = tame};; sampling.halvings++) {
        frame.inputs = sample_inputs(job, frame.kernel->graph, sampling);
        with_frame(job, frame);
        if (outcome->status == KILN_OK || sampling.halvings == MAX_HALVINGS) return frame.inputs;
        job_release(job, mark);
    }
}

Bits cell_bits(Type type, const void *cells, int64_t cell)
{
    return cell_load(type_in_memory(type), cells, cell);
}

bool is_nan(Type type, Bits bits)
{
    return type_is_float(type) && isnan(bits_to_double(type, bits));
}

int64_t differing_cells(const Argument *argument, const void *found, const void *expected, int64_t *first)
{
    if (memcmp(found, expected, dense_bytes(argument)) == 0) return 0;
    Type type = argument->type;
    int64_t cells = shape_cells(argument->shape), differing = 0;
    for (int64_t cell = cells - 1; cell >= 0; cell--) {
        Bits a = cell_bits(type, found, cell), b = cell_bits(type, expected, cell);
        if (a == b || (is_nan(type, a) && is_nan(type, b))) continue;
        differing++;
        *first = cell;
    }
    return differing;
}
