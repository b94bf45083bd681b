#include "gen/pipeline.h"
#include "tests/fuzz/fuzz.h"

/* Goes all the way to the verifier, so a plan that is accepted must also be proved. */
void read_input(Job *job, const Source *source)
{
    CompileOptions options = {0};
    PUSH(job, options.targets, target_of((TargetId)(source->length % TARGET_COUNT)));
    compile_plan(job, source, &options);
}
