#include "gen/cli/frame.h"

#include "backends/interface.h"
#include "gen/cli/machine.h"
#include "ir/evaluate.h"
#include "ir/interpret.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STAGGER_BYTES = 5 * 64, MAX_POISONED_GAP_BYTES = 64 << 20 };

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static Region map_region(Job *job, Frame *frame, size_t bytes, bool sparse)
{
    size_t page = page_bytes();
    size_t lead = frame->placement == PLACE_APART ? (size_t)frame->regions.count * STAGGER_BYTES % page : 0;
    Region region = {.bytes = (lead + bytes + page - 1) / page * page, .sparse = sparse};
    PUSH(job, frame->regions, region); /* first, since it may fail */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0);
    char *mapping = mmap(NULL, region.bytes + 2 * page, PROT_NONE, flags, -1, 0);
    if (mapping != MAP_FAILED) LAST(frame->regions).pages = region.pages = mapping + page;
    if (!region.pages || (region.bytes && mprotect(region.pages, region.bytes, PROT_READ | PROT_WRITE) != 0))
        fail(job, NOWHERE, "cannot allocate %zu bytes to run %s: %s", bytes, frame->kernel->symbol,
             strerror(errno));
    if (!sparse) {
        madvise(region.pages, region.bytes, MADV_HUGEPAGE);
        memset(region.pages, POISON, region.bytes);
    }
    region.start = region.pages + (frame->placement == PLACE_AT_END ? region.bytes - bytes : lead);
    return LAST(frame->regions) = region;
}

static const Argument *argument_at(const Frame *frame, int position)
{
    return &frame->kernel->graph->signature.arguments.at[position];
}

/* From row-major order to the argument's layout, or back. Even a bool's bytes stay as they are. */
static void lay_out(const Argument *argument, const void *row_major, void *laid_out, bool back)
{
    Array plain = array_of(row_major, argument->shape, NULL);
    Array own = array_of(laid_out, argument->shape, argument->strides);
    evaluate_copy(type_in_memory(argument->type), argument->shape, back ? &own : &plain,
                  back ? &plain : &own);
}

static void *map_argument(Job *job, Frame *frame, int position)
{
    const Argument *argument = argument_at(frame, position);
    size_t bytes = (size_t)(argument_span(argument) * type_size(argument->type));
    Region region = map_region(job, frame, bytes, bytes > dense_bytes(argument) + MAX_POISONED_GAP_BYTES);
    if (argument->role != ROLE_RESULT) lay_out(argument, frame->inputs[position], region.start, false);
    if (argument->role == ROLE_INPUT) mprotect(region.pages, region.bytes, PROT_READ);
    return region.start;
}

static Symbol find_symbol(Job *job, const Engine *engine, const char *name)
{
    Symbol symbol = loaded_find(engine->code, name);
    if (!symbol) fail_internal(job, "%s did not define %s", engine_name(job, engine), name);
    return symbol;
}

static void prepare_compiled_call(Job *job, Frame *frame)
{
    const Kernel *kernel = frame->kernel;
    EACH(packer, kernel->packers) {
        Symbol pack = find_symbol(job, frame->engine, packer_symbol(job, kernel, packer));
        Region packed = map_region(job, frame, (size_t)packer->bytes, false);
        ((void (*)(const void *, void *))pack)(frame->arguments[packer->argument], packed.start);
        mprotect(packed.pages, packed.bytes, PROT_READ);
        frame->arguments[packer->argument] = packed.start;
    }
    int64_t scratch_bytes = kernel->scratch_bytes + frame->threads * kernel->scratch_bytes_per_thread;
    frame->context.scratch = map_region(job, frame, (size_t)scratch_bytes, false).start;
    frame->entry = find_symbol(job, frame->engine, with_context_symbol(job, kernel));
    frame->call = NEW(job, Call);
    if (!call_prepare(frame->call, &kernel->graph->signature, &frame->context, frame->arguments))
        fail(job, kernel->graph->signature.place,
             "this kernel has too many arguments to be run by kiln itself");
}

static void do_work(Job *job, void *data)
{
    Frame *frame = data;
    frame->work(job, frame);
}

static void set_up_and_work(Job *job, void *data)
{
    Frame *frame = data;
    int count = frame->kernel->graph->signature.arguments.count;
    frame->arguments = NEW_ARRAY(job, void *, count);
    for (int i = 0; i < count; i++) frame->arguments[i] = map_argument(job, frame, i);
    if (frame->engine->code) prepare_compiled_call(job, frame);
    with_threads(job, &frame->context, frame->threads, do_work, frame);
}

void with_frame(Job *job, Frame frame)
{
    bool done = attempt(job, set_up_and_work, &frame);
    EACH(region, frame.regions)
        if (region->pages) munmap(region->pages - page_bytes(), region->bytes + 2 * page_bytes());
    if (!done) fail_again(job);
}

int frame_call(Job *job, const Frame *frame)
{
    if (frame->entry) return call_kernel(frame->entry, frame->call);
    Mark mark = job_mark(job);
    bool in_range = interpret(job, frame->kernel->graph, frame->arguments);
    job_release(job, mark);
    return in_range ? KILN_OK : KILN_BAD_INDEX;
}

void frame_call_or_fail(Job *job, const Frame *frame)
{
    int status = frame_call(job, frame);
    const char *name = frame->kernel->symbol;
    if (status == KILN_BAD_INDEX)
        fail(job, NOWHERE, "%s returned KILN_BAD_INDEX: an index is out of range", name);
    if (status != KILN_OK)
        fail_internal(job, "%s returned %d, given scratch and separate arguments", name, status);
}

void *frame_cells(Job *job, const Frame *frame, int argument)
{
    const Argument *about = argument_at(frame, argument);
    void *cells = allocate(job, dense_bytes(about), 1);
    lay_out(about, cells, frame->regions.at[argument].start, true);
    return cells;
}

bool frame_surroundings_intact(Job *job, const Frame *frame, int argument)
{
    const Argument *about = argument_at(frame, argument);
    const Region *region = &frame->regions.at[argument];
    if (region->sparse || !region->bytes) return true;
    void *poison = memset(allocate(job, dense_bytes(about), 1), POISON, dense_bytes(about));
    lay_out(about, poison, region->start, false);
    return (unsigned char)*region->pages == POISON &&
           memcmp(region->pages, region->pages + 1, region->bytes - 1) == 0;
}

typedef struct {
    Job *job;
    const Frame *frame;
} Timed;

static void call_timed(void *data)
{
    const Timed *timed = data;
    frame_call(timed->job, timed->frame);
}

double frame_seconds(Job *job, const Frame *frame)
{
    return seconds_per_call(call_timed, &(Timed){job, frame});
}
