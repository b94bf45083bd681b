/* ORC as a guest in someone else's process. */
#include "tests/llvm/fixture.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static Sketch square_plus_itself(Job *job)
{
    Sketch s = sketch_start(job, TARGET_GENERIC, TYPE_F64, TYPE_F64, 1);
    Instr *x = build_load(&s.b, sketch_in(&s, 0), 1, 1);
    build_store(&s.b, sketch_out(&s, 0), build_apply(&s.b, OP_FMA, TYPE_F64, x, x, x), 1);
    return s;
}

static bool runs_and_goes(Loaded *loaded)
{
    double in = 3, out = 0;
    bool right = ((KernelOf2 *)loaded_find(loaded, "f"))(&in, &out) == KILN_OK && out == 12;
    loaded_release(loaded);
    return right;
}

static void compile_and_run(Job *job, void *right)
{
    Sketch s = square_plus_itself(job);
    *(bool *)right = runs_and_goes(load_through_orc(job, sketch_module(&s)));
}

static bool compiles(void)
{
    Job job = {0};
    bool right = false;
    attempt(&job, compile_and_run, &right);
    job_free(&job);
    return right;
}

typedef struct {
    atomic_bool stop, wrong;
} Shared;

static void *keep_compiling(void *data)
{
    Shared *shared = data;
    do {
        if (!compiles()) shared->wrong = true;
    } while (!shared->stop);
    return NULL;
}

LLVM_TEST(process, a_child_can_compile_while_its_parent_s_threads_do)
{
    (void)job;
    Shared shared = {0};
    pthread_t threads[3];
    for (int i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, keep_compiling, &shared);
    for (int round = 0; round < 8; round++) {
        cr_expect(compiles());
        pid_t child = fork();
        if (child == 0) {
            alarm(60); /* a deadlock */
            _exit(compiles() ? 0 : 1);
        }
        int status;
        cr_expect(waitpid(child, &status, 0) == child && status == 0);
    }
    shared.stop = true;
    for (int i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    cr_expect(!shared.wrong);
}

LLVM_TEST(process, releasing_returns_the_memory)
{
    enum { ROUNDS = 100, SLACK_BYTES = 32 << 10 }; /* malloc's own caches fill slowly */
    (void)job;
    for (int round = 0; round < ROUNDS; round++) cr_assert(compiles());
    size_t before = mallinfo2().uordblks;
    for (int round = 0; round < ROUNDS; round++) cr_assert(compiles());
    cr_expect_leq(mallinfo2().uordblks, before + SLACK_BYTES);
}

LLVM_TEST(process, live_modules_take_no_descriptors_and_little_memory)
{
    enum { COUNT = 100 };
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    cr_assert(compiles());
    Sketch s = square_plus_itself(job);
    Module *module = sketch_module(&s);
    Loaded *loaded[COUNT];
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < COUNT; i++) {
        Mark mark = job_mark(job);
        loaded[i] = load_through_orc(job, module);
        job_release(job, mark);
    }
    cr_expect_leq(mallinfo2().uordblks, before + COUNT * (32UL << 10));
    for (int i = 0; i < COUNT; i++) cr_expect(runs_and_goes(loaded[i]));
}

LLVM_TEST(process, a_ban_on_executable_memory_is_an_error)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 }; /* Linux 6.3 */
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0) cr_skip_test("this system has no such ban");
    bool right = false;
    cr_assert(!attempt(job, compile_and_run, &right));
    cr_expect(strstr(job_error(job), "Permission denied"), "%s", job_error(job));
}
