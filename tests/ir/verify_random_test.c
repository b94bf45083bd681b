/* Grows random functions a statement at a time, keeping those statements that an executor finds sound,
 * and compares the verifier's opinion of every attempt with the executor's. */
#include "ir/builder.h"
#include "ir/verify.h"
#include "tests/ir/draw.h"

#include <criterion/criterion.h>
#include <string.h>

enum { CELLS = 48, BUFFERS = 3, GAPPED = 2, MAX_IDS = 4096, NOBODY = -1, SEVERAL = -2 };

typedef struct {
    uint64_t seed;
    Builder builder;
    Buffer buffers[BUFFERS]; /* a result, a mutable one, and a mutable one with gaps */
    Instr *indices[8];       /* open loops, after one check */
    int64_t strides[8];      /* what the statement's accesses tend to use */
    int depth;
    bool parallel;
} Writer;

typedef struct {
    const Buffer *buffers;
    int64_t values[MAX_IDS], checked, passes;
    bool written[CELLS], faulty;
    int task, tasks, writers[BUFFERS][CELLS], users[BUFFERS][CELLS];
} Executor;

static void write_access(Writer *w)
{
    uint64_t *seed = &w->seed;
    Address address = {&w->buffers[draw(seed, 0, 5) ? 0 : draw(seed, 1, 2)]};
    int active = (int)draw(seed, 1, draw(seed, 0, 1) ? 1 : 4);
    int64_t lowest = 0, highest = active - 1;
    for (int d = draw(seed, 0, 15) ? 1 : 0; d < w->depth; d++) {
        if (w->indices[d]->args[0] && d > 0) continue;
        int64_t stride = draw(seed, 0, 7) ? w->strides[d] : draw(seed, -2, 4);
        address = address_plus(w->builder.job, address, w->indices[d], stride);
        *(stride < 0 ? &lowest : &highest) += stride * (w->indices[d]->count - 1);
    }
    int64_t room = MAX(0, CELLS - 1 - highest + lowest);
    address.offset = -lowest + (draw(seed, 0, 1) ? draw(seed, -1, 5) : draw(seed, 0, room + 1));
    if (draw(seed, 0, 4) < 2)
        build_load(&w->builder, address, 4, active);
    else
        build_store(&w->builder, address, build_splat(&w->builder, TYPE_F32, 4, 0), active);
}

static void write_statement(Writer *w, int budget);

static void write_body(Writer *w, int budget)
{
    for (int64_t n = draw(&w->seed, 1, 3); n > 0; n--) write_statement(w, budget - 1);
    build_end(&w->builder);
}

static void write_loop(Writer *w, int budget, bool collapsed)
{
    uint64_t *seed = &w->seed;
    bool was_parallel = w->parallel;
    Instr *loop = build_loop(&w->builder, draw(seed, 1, 7), draw(seed, 0, 19) ? NULL : w->indices[0]);
    loop->parallel = collapsed || (!w->parallel && draw(seed, 0, 3) == 0);
    w->parallel |= loop->parallel;
    w->strides[w->depth] = draw(seed, -3, draw(seed, 0, 1) ? 3 : 12);
    w->indices[w->depth++] = loop;
    if (loop->parallel && !collapsed && draw(seed, 0, 2) == 0) {
        write_loop(w, budget - 1, true);
        build_end(&w->builder);
    } else {
        write_body(w, budget);
    }
    w->depth--;
    w->parallel = was_parallel;
}

static void write_statement(Writer *w, int budget)
{
    int64_t choice = budget <= 0 ? 0 : draw(&w->seed, w->depth > 1 ? 0 : 4, 5);
    if (choice < 3) {
        write_access(w);
    } else if (choice == 3) {
        int64_t first = draw(&w->seed, 0, 3);
        build_when(&w->builder, w->indices[draw(&w->seed, 1, w->depth - 1)], first,
                   first + draw(&w->seed, 1, 5));
        write_body(w, budget);
    } else {
        write_loop(w, budget, false);
    }
}

static void note(int *owner, int task)
{
    *owner = *owner == NOBODY || *owner == task ? task : SEVERAL;
}

static void touch(Executor *e, int buffer, int64_t cell, bool store)
{
    if (cell < 0 || cell >= CELLS || (buffer == GAPPED && cell % 10 >= 8)) {
        e->faulty = true;
        return;
    }
    if (buffer == 0 && store) e->written[cell] = true;
    if (buffer == 0 && !e->written[cell]) e->faulty = true;
    if (e->task == NOBODY) return;
    note(&e->users[buffer][cell], e->task);
    if (store) note(&e->writers[buffer][cell], e->task);
    if (e->writers[buffer][cell] != NOBODY && e->users[buffer][cell] == SEVERAL) e->faulty = true;
}

static void execute(Executor *e, Block block);

static void execute_loop(Executor *e, const Instr *loop)
{
    int task = e->task;
    for (int i = 0; loop->parallel && task == NOBODY && i < BUFFERS * CELLS; i++)
        e->writers[i / CELLS][i % CELLS] = e->users[i / CELLS][i % CELLS] = NOBODY;
    for (int64_t pass = 0; pass < (loop->args[0] ? e->passes : loop->count); pass++) {
        e->values[loop->id] = pass;
        if (loop->parallel) e->task = e->tasks++;
        execute(e, loop->body);
    }
    e->task = task;
}

static void execute(Executor *e, Block block)
{
    EACH(each, block) {
        const Instr *instr = *each;
        if (instr->kind == INSTR_CHECK) e->values[instr->id] = e->checked;
        if (instr->kind == INSTR_LOOP) execute_loop(e, instr);
        if (instr->kind == INSTR_WHEN) {
            int64_t index = e->values[instr->args[0]->id];
            if (index >= instr->first && index < instr->count) execute(e, instr->body);
        }
        if (!instr->address.buffer) continue;
        int64_t cell = instr->address.offset;
        EACH(term, instr->address.terms) cell += term->stride * e->values[term->index->id];
        for (int lane = 0; lane < instr->active; lane++)
            touch(e, (int)(instr->address.buffer - e->buffers), cell + lane, instr->kind == INSTR_STORE);
    }
}

typedef enum { FAULTY, UNFINISHED, SOUND } Verdict;

static Verdict executed(const Writer *w)
{
    Verdict verdict = SOUND;
    for (int run = 0; run < 6; run++) {
        Executor e = {w->buffers, .checked = run / 2, .passes = run % 2 ? 9 : 0, .task = NOBODY};
        execute(&e, w->builder.function->body);
        if (e.faulty) return FAULTY;
        for (int cell = 0; cell < CELLS; cell++)
            if (!e.written[cell]) verdict = UNFINISHED;
    }
    return verdict;
}

static void reason(Job *job, void *function)
{
    verify_form(job, "random", function);
    verify_memory(job, "random", function, false);
}

static void enumerate(Job *job, void *function)
{
    verify_memory(job, "random", function, true);
}

static Verdict verified(Function *function, void (*method)(Job *, void *))
{
    Job job = {0};
    Verdict verdict = attempt(&job, method, function)             ? SOUND
                      : strstr(job_error(&job), "left unwritten") ? UNFINISHED
                                                                  : FAULTY;
    job_free(&job);
    return verdict;
}

Test(verify_random, never_proves_more_than_is_true)
{
    const Argument gapped = {"gapped",       ROLE_MUTABLE,      TYPE_F32, {2, (int64_t[]){5, 8}},
                             LAYOUT_STRIDED, (int64_t[]){10, 1}};
    int truths[3] = {0}, reasoned[3] = {0}, enumerated[3] = {0};
    for (int round = 0; round < 50; round++) {
        Job job = {0};
        Writer w = {(uint64_t)round, .buffers = {{BUFFER_RESULT, TYPE_F32, CELLS},
                                                 {BUFFER_MUTABLE, TYPE_F32, CELLS},
                                                 {BUFFER_MUTABLE, TYPE_F32, CELLS, &gapped}}};
        /* The result comes last, so that an unwritten cell hides no other fault. */
        const Buffer *parameters[] = {&w.buffers[2], &w.buffers[1], &w.buffers[0]};
        w.builder = builder_start(&job, target_of(TARGET_X86_64_V4), (Buffers){parameters, BUFFERS});
        w.indices[w.depth++] = build_check(&w.builder, build_splat(&w.builder, TYPE_I64, 1, 0), 3);
        Function *function = w.builder.function;
        for (Verdict truth = FAULTY; truth != SOUND && function->id_count < MAX_IDS / 4;) {
            write_statement(&w, (int)draw(&w.seed, 1, 3));
            truth = executed(&w);
            Verdict by_reason = verified(function, reason), by_enumeration = verified(function, enumerate);
            if (by_reason > truth || by_enumeration > truth) {
                Text text = {&job};
                function_print(&text, function);
                cr_assert_fail("round %d:\n%s", round, text_string(&text));
            }
            truths[truth]++;
            reasoned[truth] += by_reason == truth;
            enumerated[truth] += by_enumeration == truth;
            if (by_reason == FAULTY) function->body.count--;
        }
        job_free(&job);
    }
    cr_assert_gt(truths[FAULTY], 1000);
    for (Verdict truth = UNFINISHED; truth <= SOUND; truth++) {
        cr_assert_gt(reasoned[truth], MAX(15, truths[truth] * 9 / 10), "too few were proved");
        cr_assert_geq(enumerated[truth], reasoned[truth]);
    }
}
