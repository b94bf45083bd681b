/* Squares a block-sparse matrix, as a linear-scaling chemistry code does. There is a row and a column of
 * blocks for each atom, as wide as the atom's basis, so the sizes are known only once the input is read:
 *
 *     echo 13 5 5 13 5 5 23 13 | ./blocks
 *
 * Each product of three sizes is compiled when it is first needed. */
#include <kiln.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ATOMS = 256, LARGEST_BLOCK = 64, REACH = 3 /* farther atoms share no block */ };

static const char plan[] =
    "M, N, K = 1, 1, 1\n"
    "def multiply(a: ColMajor[f64[M, K]], b: ColMajor[f64[K, N]], c: Mut[ColMajor[f64[M, N]]]):\n"
    "    c += a @ b\n";

typedef int (*Multiply)(const double *a, const double *b, double *c);

typedef struct {
    kiln_module *module;
    Multiply multiply;
} Product;

typedef struct {
    int atoms, sizes[MOST_ATOMS];
    double *blocks[MOST_ATOMS][MOST_ATOMS]; /* NULL for a block of zeros */
    Product products[LARGEST_BLOCK][LARGEST_BLOCK][LARGEST_BLOCK];
    int compiled;
} Problem;

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (memory) return memory;
    fputs("out of memory\n", stderr);
    exit(1);
}

static Multiply product_of(Problem *problem, int m, int n, int k)
{
    Product *product = &problem->products[m - 1][n - 1][k - 1];
    if (product->module) return product->multiply;
    char sizes[3][16], *error = NULL;
    for (int i = 0; i < 3; i++)
        snprintf(
            sizes[i], sizeof sizes[i], "%c=%d", "MNK" [i], (int[]) { m, n, k }[i]);
    kiln_options options = {.definitions = (const char *[]){sizes[0], sizes[1], sizes[2]},
                            .definition_count = 3};
    product->module = kiln_compile(plan, &options, &error);
    if (!product->module) {
        fprintf(stderr, "%s\n", error ? error : "out of memory");
        exit(1);
    }
    problem->compiled++;
    return product->multiply = (Multiply)kiln_lookup(product->module, "multiply");
}

static int read_sizes(Problem *problem)
{
    for (char word[16], *end = NULL; scanf("%15s", word) == 1;) {
        long size = strtol(word, &end, 10);
        if (*end || size < 1 || size > LARGEST_BLOCK || problem->atoms == MOST_ATOMS) return 0;
        problem->sizes[problem->atoms++] = (int)size;
    }
    return problem->atoms;
}

static void fill_blocks(Problem *problem)
{
    for (int i = 0; i < problem->atoms; i++)
        for (int j = 0; j < problem->atoms; j++) {
            if (abs(i - j) > REACH) continue;
            int cells = problem->sizes[i] * problem->sizes[j];
            double *block = problem->blocks[i][j] = zeroed((size_t)cells, sizeof(double));
            for (int cell = 0; cell < cells; cell++) block[cell] = sin(i + 2 * j + cell) / (1 + abs(i - j));
        }
}

/* Computes block (i, j) of the square, and returns how far it is from what plain loops give. */
static double square_block(Problem *problem, int i, int j)
{
    int m = problem->sizes[i], n = problem->sizes[j], cells = m * n;
    double *c = zeroed((size_t)cells, sizeof *c), *plain = zeroed((size_t)cells, sizeof *plain), error = 0;
    for (int via = 0; via < problem->atoms; via++) {
        const double *a = problem->blocks[i][via], *b = problem->blocks[via][j];
        int k = problem->sizes[via];
        if (!a || !b) continue;
        if (product_of(problem, m, n, k)(a, b, c) != KILN_OK) error = INFINITY;
        for (int cell = 0; cell < cells; cell++)
            for (int p = 0; p < k; p++) plain[cell] += a[p * m + cell % m] * b[cell / m * k + p];
    }
    for (int cell = 0; cell < cells; cell++) error += fabs(c[cell] - plain[cell]) / cells;
    free(c);
    free(plain);
    return error;
}

static void release(Problem *problem)
{
    for (int m = 0; m < LARGEST_BLOCK; m++)
        for (int n = 0; n < LARGEST_BLOCK; n++)
            for (int k = 0; k < LARGEST_BLOCK; k++) kiln_release(problem->products[m][n][k].module);
    for (int i = 0; i < problem->atoms; i++)
        for (int j = 0; j < problem->atoms; j++) free(problem->blocks[i][j]);
    free(problem);
}

int main(void)
{
    Problem *problem = zeroed(1, sizeof *problem);
    if (!read_sizes(problem)) {
        fprintf(stderr, "the input should be 1 to %d block sizes, each from 1 to %d\n", MOST_ATOMS,
                LARGEST_BLOCK);
        release(problem);
        return 1;
    }
    fill_blocks(problem);
    double error = 0;
    for (int i = 0; i < problem->atoms; i++)
        for (int j = 0; j < problem->atoms; j++) error += square_block(problem, i, j);
    error /= problem->atoms * problem->atoms;
    printf("%d atoms, %d kernels, mean error %.1e\n", problem->atoms, problem->compiled, error);
    release(problem);
    return !(error < 1e-12);
}
