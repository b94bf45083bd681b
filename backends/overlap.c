/* Which pairs of arguments an entry tests: each that is written against every other that is memory. */
#include "backends/interface.h"

ArgumentSpans argument_spans(Job *job, const Kernel *kernel)
{
    const Signature *signature = &kernel->graph->signature;
    ArgumentSpans spans = {0};
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.at[i];
        int64_t bytes = argument_by_value(argument) ? 0 : argument_span(argument) * type_size(argument->type);
        EACH(packer, kernel->packers)
            if (packer->argument == i) bytes = packer->bytes;
        bool gaps = argument->layout == LAYOUT_STRIDED && !argument->packed;
        if (bytes) PUSH(job, spans, (ArgumentSpan){i, bytes, argument->role != ROLE_INPUT, gaps});
    }
    return spans;
}

bool has_many_written(ArgumentSpans spans)
{
    enum { MOST_IN_LINE = 8 };
    int written = 0;
    EACH(span, spans) written += span->written;
    return written > MOST_IN_LINE;
}

OverlapTests overlap_tests(Job *job, const Kernel *kernel)
{
    ArgumentSpans spans = argument_spans(job, kernel);
    OverlapTests tests = {0};
    EACH(a, spans)
        EACH(b, spans) {
            if (!a->written || (b->written && b >= a)) continue;
            bool gaps = a->gaps || b->gaps;
            PUSH(job, tests,
                 (OverlapTest){a->argument, b->argument, gaps ? 1 : a->bytes, gaps ? 1 : b->bytes});
        }
    return tests;
}
