#include "gen/files/files.h"
#include "gen/pipeline.h"
#include "gen/schedule/tiling.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { NEST_RANK = 3 };

static const char plan[] = "def k(a: f32[9, 7], b: f32[7, 21]): return a @ b";

static void compile(Job *job, CompileOptions options, TargetId target)
{
    PUSH(job, options.targets, target_of(target));
    compile_plan(job, &(Source){"k.plan", plan, sizeof plan - 1}, &options);
}

/* The lines that name the kernel and its nest, since no fuzzer would guess the nest's hash. */
static const Record *real_nest(Job *job, TargetId target)
{
    static Job lasting;
    static const Record *known[TARGET_COUNT];
    if (known[target]) return known[target];
    Text report = {&lasting};
    lasting.handler = job->handler;
    compile(&lasting, (CompileOptions){.report = &report, .dump_after = "tuning"}, target);
    return known[target] =
               read_tuning(&lasting, &(Source){"k.tuning", report.bytes, report.length}).records.at;
}

/* The first tile that is well formed is then tried on that nest. Whatever is accepted must be proved. */
void read_input(Job *job, const Source *source)
{
    Tuning tuning = read_tuning(job, plain_text(job, source));
    TargetId target = (TargetId)(source->length % TARGET_COUNT);
    EACH(record, tuning.records) {
        Tiling tiling = {0};
        if (!tiling_read(record->choice, NEST_RANK, &tiling) || strcmp(record->subject, "kernel k") != 0)
            continue;
        record->subject = real_nest(job, target)->subject;
        record->nest = real_nest(job, target)->nest;
        compile(job, (CompileOptions){.tuning = &tuning}, target);
        return;
    }
}
