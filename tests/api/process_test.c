/* The libtcc engine as a guest in a process: its memory, its pages, its threads and its forks. */
#include <criterion/criterion.h>
#include <errno.h>
#include <kiln.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH = 19 };

static void needs_libtcc(void)
{
    if (!kiln_has_engine(KILN_ENGINE_TCC)) cr_skip_test("kiln was built without libtcc");
}

TestSuite(process, .init = needs_libtcc, .timeout = 120);

static kiln_module *compile_adder(int addend, char **error)
{
    char plan[100];
    snprintf(plan, sizeof plan, "def add(x: f64[%d]): return x + (arange(%d) + %d)", LENGTH, LENGTH, addend);
    return kiln_compile(plan, NULL, error);
}

static bool adds(const kiln_module *module, int addend)
{
    double x[LENGTH] = {[LENGTH - 1] = 0.5}, out[LENGTH];
    return module && kiln_call(kiln_kernel_at(module, 0), NULL, (void *[]){x, out}) == KILN_OK &&
           out[0] == addend && out[LENGTH - 1] == addend + LENGTH - 0.5;
}

static bool round_trip(int addend)
{
    kiln_module *module = compile_adder(addend, NULL);
    bool right = adds(module, addend);
    kiln_release(module);
    return right;
}

/* The size of the mappings with these permissions. */
static size_t mapped_bytes(const char *permissions)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    cr_assert_not_null(maps);
    size_t total = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);) {
        char *rest = NULL;
        size_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (strncmp(rest + 1, permissions, strlen(permissions)) == 0) total += end - start;
    }
    fclose(maps);
    return total;
}

static size_t held_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd + mapped_bytes("r-x");
}

Test(process, many_modules_take_no_descriptors_and_little_memory)
{
    enum { COUNT = 2000 };
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    size_t before = held_bytes(), writable_code = mapped_bytes("rwx");
    kiln_module *modules[COUNT];
    for (int i = 0; i < COUNT; i++) modules[i] = compile_adder(i, NULL);
    cr_assert_lt((held_bytes() - before) / COUNT, 64 << 10);
    cr_assert_eq(mapped_bytes("rwx"), writable_code);
    for (int i = 0; i < COUNT; i++) {
        cr_assert(adds(modules[i], i));
        kiln_release(modules[i]);
    }
}

Test(process, releasing_gives_everything_back)
{
    enum { ROUNDS = 500 };
    size_t settled = 0;
    for (int i = -ROUNDS / 5; i < ROUNDS; i++) {
        if (i == 0) settled = held_bytes();
        char *error = NULL;
        cr_assert(round_trip(i) && !kiln_compile("def f(x: f32[2]): return x @ x.T.y", NULL, &error));
        free(error);
    }
    /* The least that malloc hands out would come to more. */
    cr_assert_lt(held_bytes(), settled + ROUNDS * 16L);
}

Test(process, refused_executable_memory_is_an_error)
{
    struct sock_filter refuse_execution[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof refuse_execution / sizeof *refuse_execution, refuse_execution};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        cr_skip_test("there is no seccomp here");
    for (int round = 0; round < 2; round++) { /* the second would hang if the first kept a lock */
        char *error = NULL;
        cr_assert_null(compile_adder(1, &error));
        cr_assert(strstr(error, "cannot get executable memory"), "%s", error);
        free(error);
    }
}

typedef struct {
    atomic_int next, failures;
    atomic_bool stop;
} Compilers;

static void *keep_compiling(void *data)
{
    Compilers *compilers = data;
    for (int round = 0; round < 50 || !compilers->stop; round++)
        compilers->failures += !round_trip(compilers->next++);
    return NULL;
}

static void while_threads_compile(void (*work)(void))
{
    enum { THREADS = 4, STACK_BYTES = 256 << 10 };
    Compilers compilers = {0};
    pthread_t threads[THREADS];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], &small_stack, keep_compiling, &compilers), 0);
    work();
    compilers.stop = true;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    pthread_attr_destroy(&small_stack);
    cr_assert_eq(compilers.failures, 0);
}

static void compile_too(void)
{
    cr_assert(round_trip(-1));
}

Test(process, threads_compile_at_once_from_the_start)
{
    while_threads_compile(compile_too);
}

static void fork_and_compile(void)
{
    kiln_module *inherited = compile_adder(7, NULL);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60); /* ends a child that waits for a lock */
            _exit(!(adds(inherited, 7) && round_trip(round)));
        }
        int status = -1;
        cr_assert(waitpid(child, &status, 0) == child && status == 0, "the child gave %d", status);
    }
    kiln_release(inherited);
}

Test(process, a_fork_finds_no_lock_taken)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the sanitizer's own allocator is not safe across a fork");
#endif
    while_threads_compile(fork_and_compile);
}
