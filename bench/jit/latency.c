/* How long kiln_compile takes, beside libxsmm's and MKL's JIT, and what modules cost in memory.
 * `latency [ROUNDS]`. Every sample is a new shape, so that nobody's cache answers. */
#include <kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_PEERS
#include <libxsmm.h>
#include <mkl.h>
#endif

enum { SAMPLES = 201, LIVE_MODULES = 2000 };

typedef struct {
    int m, n, k;
} Sizes;

static const char *const names[] = {"product", "permutation", "fold", "softmax"};
static const char *const kernels[] = {
    "def f(a: ColMajor[f64[M, K]], b: ColMajor[f64[K, N]], c: Mut[ColMajor[f64[M, N]]]): c += a @ b",
    "def f(x: f32[M, N, K]): return permute_dims(x, (2, 0, 1))",
    "def f(x: f32[M, N, K]): return sum(x, axis=K % 3)",
    "def f(x: f32[M, N * K]): return softmax(x, axis=-1)",
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Each from 4 to 64, and never the same three twice in a run of samples. */
static Sizes sizes_of(int sample)
{
    return (Sizes){4 + sample * 7 % 61, 4 + sample * 11 % 59, 4 + sample * 13 % 53};
}

static kiln_module *compile(int kernel, kiln_engine engine, Sizes sizes)
{
    char plan[256], *error = NULL;
    snprintf(plan, sizeof plan, "M, N, K = %d, %d, %d\n%s", sizes.m, sizes.n, sizes.k, kernels[kernel]);
    kiln_module *module = kiln_compile(plan, &(kiln_options){.engine = engine}, &error);
    if (module) return module;
    fprintf(stderr, "%s\n", error);
    exit(1);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *engine, const char *kernel, double *seconds)
{
    double first = seconds[0];
    qsort(seconds, SAMPLES, sizeof *seconds, compare);
    printf("%-8s %-12s %9.3f %9.3f %9.3f\n", engine, kernel, 1e3 * seconds[SAMPLES / 2],
           1e3 * seconds[SAMPLES * 9 / 10], 1e3 * first);
}

static void time_engine(const char *name, kiln_engine engine)
{
    double seconds[SAMPLES];
    for (int kernel = 0; kernel < (int)(sizeof kernels / sizeof *kernels); kernel++) {
        for (int i = 0; i < SAMPLES; i++) {
            double start = now();
            kiln_module *module = compile(kernel, engine, sizes_of(i));
            seconds[i] = now() - start;
            kiln_release(module);
        }
        report(name, names[kernel], seconds);
    }
}

#ifdef WITH_PEERS
static void time_peers(void)
{
    double xsmm[SAMPLES], mkl[SAMPLES];
    int declined = 0;
    for (int i = 0; i < SAMPLES; i++) {
        Sizes s = sizes_of(i);
        void *jitter = NULL;
        double start = now();
        if (!libxsmm_dmmdispatch(s.m, s.n, s.k, NULL, NULL, NULL, NULL, NULL, NULL, NULL)) exit(1);
        xsmm[i] = now() - start;
        start = now();
        declined += mkl_jit_create_dgemm(&jitter, MKL_COL_MAJOR, MKL_NOTRANS, MKL_NOTRANS, s.m, s.n, s.k, 1,
                                         s.m, s.k, 1, s.m) != MKL_JIT_SUCCESS;
        mkl[i] = now() - start;
        mkl_jit_destroy(jitter);
    }
    report("libxsmm", names[0], xsmm);
    report("MKL", names[0], mkl);
    if (declined) printf("MKL generated no code for %d of the %d products\n", declined, SAMPLES);
}
#endif

static double resident_kilobytes(void)
{
    char line[128] = "", *resident = line;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file)) exit(1);
    fclose(file);
    strtol(line, &resident, 10);
    return (double)(strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE)) / 1024;
}

static void measure_memory(const char *name, kiln_engine engine, int live, long rounds)
{
    kiln_module *modules[LIVE_MODULES];
    for (int i = 0; i < SAMPLES; i++) kiln_release(compile(i % 3, engine, sizes_of(i)));
    double before = resident_kilobytes();
    for (long i = 0; i < rounds; i++)
        kiln_release(compile((int)(i % 3), engine, sizes_of((int)(i % SAMPLES))));
    double after = resident_kilobytes();
    for (int i = 0; i < live; i++) modules[i] = compile(0, engine, sizes_of(i));
    printf("%s: %.1f KiB a live module; %ld rounds of compiling and releasing grew the process by %.0f KiB\n",
           name, (resident_kilobytes() - after) / live, rounds, after - before);
    for (int i = 0; i < live; i++) kiln_release(modules[i]);
}

int main(int count, char **arguments)
{
    long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    printf("%-21s %9s %9s %9s\n", "milliseconds", "median", "90%", "first");
    if (kiln_has_engine(KILN_ENGINE_TCC)) time_engine("libtcc", KILN_ENGINE_TCC);
#ifdef WITH_PEERS
    time_peers();
#endif
    if (rounds && kiln_has_engine(KILN_ENGINE_TCC))
        measure_memory("libtcc", KILN_ENGINE_TCC, LIVE_MODULES, rounds);
    if (kiln_has_engine(KILN_ENGINE_ORC)) time_engine("ORC", KILN_ENGINE_ORC);
    if (rounds && kiln_has_engine(KILN_ENGINE_ORC))
        measure_memory("ORC", KILN_ENGINE_ORC, LIVE_MODULES / 10, rounds / 100);
    return 0;
}
