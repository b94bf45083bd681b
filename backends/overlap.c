/* Which pairs of arguments an entry tests: each that is written against every other that is memory. */
#include "backends/interface.h"

OverlapTests overlap_tests(Job *job, const Kernel *kernel)
{
    const Argument *arguments = kernel->graph->signature.arguments.at;
    int count = kernel->graph->signature.arguments.count;
    int64_t *bytes = NEW_ARRAY(job, int64_t, count);
    for (int i = 0; i < count; i++)
        if (!argument_by_value(&arguments[i]))
            bytes[i] = argument_span(&arguments[i]) * type_size(arguments[i].type);
    EACH(packer, kernel->packers) bytes[packer->argument] = packer->bytes;

    OverlapTests tests = {0};
    for (int a = 0; a < count; a++) {
        if (arguments[a].role == ROLE_INPUT || !bytes[a]) continue;
        for (int b = 0; b < count; b++) {
            if (!bytes[b] || (arguments[b].role != ROLE_INPUT && b >= a)) continue;
            bool may_interleave = arguments[a].layout == LAYOUT_STRIDED ||
                                  (arguments[b].layout == LAYOUT_STRIDED && !arguments[b].packed);
            PUSH(job, tests,
                 may_interleave ? (OverlapTest){a, b, 1, 1} : (OverlapTest){a, b, bytes[a], bytes[b]});
        }
    }
    return tests;
}
