/* `measure STEP [FUNCTION]...` compares kiln's functions with libm's wider ones: f32 on every STEP-th bit
 * pattern, f64 on 2^28 / STEP seeded values. It prints each worst error in units in the last place of the
 * exact result, and fails if one is over the promised bound. A wrong NaN, infinity or sign of zero is an
 * infinite error. */
#include "functions.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 4096 };
#define BOUND 3.5

_Static_assert(LDBL_MANT_DIG >= DBL_MANT_DIG + 10, "f64 needs a wider judge");

typedef struct {
    const char *name;
    int (*f32)(const float *, float *);
    int (*f64)(const double *, double *);
    double (*wide)(double);
    long double (*wider)(long double);
    double low, high; /* the f64 range in which the result varies most */
    bool is_odd;
} Function;

typedef struct {
    double error, at;
} Worst;

static void note(Worst *worst, double x, double got, double rounded, long double exact, int digits,
                 int min_exponent)
{
    if (isnan(got) && isnan(rounded)) return;
    double error = INFINITY;
    if (got == rounded && signbit(got) == signbit(rounded)) return; /* at most a half */
    if (isfinite(got) && isfinite(rounded) && signbit(got) == signbit(rounded)) {
        int exponent = fabs(rounded) < DBL_MIN ? min_exponent : ilogbl(exact) + 1;
        error =
            (double)ldexpl(fabsl(got - exact), digits - (exponent > min_exponent ? exponent : min_exponent));
    }
    if (error > worst->error) *worst = (Worst){error, x};
}

/* Most errors are plainly below the worst so far, which is quicker to see than to measure them. */
static bool is_plainly_better(const Worst *worst, float got, double exact)
{
    return fabs(got - exact) < worst->error * fabs(exact) * 0x1p-24 && fabs(exact) <= FLT_MAX;
}

static Worst sweep_f32(const Function *function, uint32_t step)
{
    Worst worst = {0.5};
    float x[BATCH], y[BATCH];
    for (uint64_t first = 0; first <= INT32_MAX; first += (uint64_t)step * BATCH / 2) {
        for (uint32_t i = 0; i < BATCH; i++)
            memcpy(&x[i], &(uint32_t){((uint32_t)first + i / 2 * step) ^ i << 31}, sizeof *x);
        if (function->f32(x, y) != KILN_OK) abort();
        double exact = 0;
        for (int i = 0; i < BATCH; i++) {
            exact = i % 2 && function->is_odd ? -exact : function->wide(x[i]);
            if (!is_plainly_better(&worst, y[i], exact) && !(isnan(y[i]) && isnan(exact)))
                note(&worst, x[i], y[i], (float)exact, exact, FLT_MANT_DIG, FLT_MIN_EXP);
        }
    }
    return worst;
}

/* In turn: any bit pattern, anywhere in the range, near 0 and near 1. */
static double sample(const Function *function, int turn)
{
    double x = 0;
    if (turn % 4 == 0) {
        memcpy(&x, (int32_t[]){(int32_t)mrand48(), (int32_t)mrand48()}, sizeof x);
        return x;
    }
    x = drand48() + drand48() * 0x1p-48;
    if (turn % 4 == 1) return function->low + x * (function->high - function->low);
    return ldexp(x - 0.5, 3 - (int)(lrand48() % 16)) + (turn % 4 == 3);
}

static Worst sample_f64(const Function *function, uint32_t step)
{
    Worst worst = {0};
    double x[BATCH], y[BATCH];
    srand48(1);
    for (uint64_t done = 0; done < 1 << 28; done += (uint64_t)step * BATCH) {
        for (int i = 0; i < BATCH; i++) x[i] = sample(function, i);
        if (function->f64(x, y) != KILN_OK) abort();
        for (int i = 0; i < BATCH; i++) {
            long double exact = function->wider(x[i]);
            note(&worst, x[i], y[i], (double)exact, exact, DBL_MANT_DIG, DBL_MIN_EXP);
        }
    }
    return worst;
}

int main(int argc, char **argv)
{
    static const Function functions[] = {
        {"exp", exp_f32, exp_f64, exp, expl, -746, 710},
        {"log", log_f32, log_f64, log, logl, 0, 8},
        {"tanh", tanh_f32, tanh_f64, tanh, tanhl, -20, 20, true},
        {"erf", erf_f32, erf_f64, erf, erfl, -6, 6, true},
    };
    long step = argc >= 2 ? strtol(argv[1], NULL, 10) : 0;
    if (step < 1 || step > 1 << 20) {
        fprintf(stderr, "usage: %s STEP [FUNCTION]..., with a step from 1 to 2^20\n", argv[0]);
        return 2;
    }
    int status = 0;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        bool wanted = argc == 2;
        for (int n = 2; n < argc; n++) wanted |= strcmp(argv[n], functions[i].name) == 0;
        if (!wanted) continue;
        Worst narrow = sweep_f32(&functions[i], (uint32_t)step),
              wide = sample_f64(&functions[i], (uint32_t)step);
        printf("%-4s  f32 %.3f at %-16.9g f64 %.3f at %.17g\n", functions[i].name, narrow.error, narrow.at,
               wide.error, wide.at);
        fflush(stdout);
        status |= narrow.error > BOUND || wide.error > BOUND;
    }
    return status;
}
