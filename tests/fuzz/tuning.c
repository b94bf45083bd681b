#include "gen/files/files.h"
#include "gen/pipeline.h"
#include "tests/fuzz/fuzz.h"

static const char plan[] = "def k(a: f32[9, 7], b: f32[7, 21]): return max(a @ b, axis=1), (a + a).T";

/* An input that starts like a choice is put under one of a real kernel's nests, since no fuzzer
 * would guess a nest's hash. Whatever is accepted must be proved. */
void read_input(Job *job, const Source *source)
{
    if (source->text[0] != 't' && source->text[0] != 's') {
        read_tuning(job, plain_text(job, source));
        return;
    }
    Alternatives alternatives = {0};
    CompileOptions options = {.tuning = &(Tuning){.alternatives = &alternatives}};
    PUSH(job, options.targets, target_of((TargetId)(source->length % TARGET_COUNT)));
    const Source kernel = {"k.plan", plan, sizeof plan - 1};
    compile_plan(job, &kernel, &options);

    const Record *record = &alternatives.at[text_hash(source->text) % (unsigned)alternatives.count].record;
    Text file = {job};
    write_tuning_heading(&file);
    put(&file, "%s\n%s\n%s", record->subject, record->nest, source->text);
    *options.tuning = read_tuning(job, plain_text(job, &(Source){source->name, file.bytes, file.length}));
    compile_plan(job, &kernel, &options);
}
