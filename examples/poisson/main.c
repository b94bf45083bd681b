/* Solves -laplace(u) = f on the unit cube, with u = 0 on its faces, by spectral elements and conjugate
 * gradients. The answer is known: sin(pi x) sin(pi y) sin(pi z) e^x. OpenMP's threads share each kernel, and
 * each MPI rank takes a slab of elements along z. */
#include "poisson.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { E = 6, P = 8 }; /* as in the plan */
enum { FACE = P * P, ELEMENT = P * FACE, POINTS = E * E * ELEMENT, MAX_ITERATIONS = 2000 };

typedef struct {
    int rank, ranks;
    kiln_context context;
    double nodes[P], weights[P], derivative[P * P], metric[3 * ELEMENT];
    double exact[POINTS], weight[POINTS]; /* 1 over a point's number of copies, or 0 on the boundary */
    double u[POINTS], r[POINTS], p[POINTS], ap[POINTS];
} Problem;

static void must(int status)
{
    if (status == KILN_OK) return;
    fprintf(stderr, "a kernel returned %d\n", status);
    exit(EXIT_FAILURE);
}

static double legendre(int degree, double x)
{
    double older = 0, value = 1;
    for (int n = 1; n <= degree; n++) {
        double next = ((2 * n - 1) * x * value - (n - 1) * older) / n;
        older = value;
        value = next;
    }
    return value;
}

/* The Gauss-Lobatto points, their weights, and the matrix that differentiates on them. */
static void make_basis(Problem *problem)
{
    double *nodes = problem->nodes;
    for (int i = 0; i < P; i++) {
        double x = -cos(M_PI * i / (P - 1));
        for (int step = 0; step < 20; step++)
            x -= (x * legendre(P - 1, x) - legendre(P - 2, x)) / (P * legendre(P - 1, x));
        nodes[i] = x;
        problem->weights[i] = 2 / (P * (P - 1) * pow(legendre(P - 1, x), 2));
    }
    for (int i = 0; i < P; i++)
        for (int j = 0; j < P; j++) {
            if (i == j) continue;
            double entry = legendre(P - 1, nodes[i]) / (legendre(P - 1, nodes[j]) * (nodes[i] - nodes[j]));
            problem->derivative[i * P + j] = entry;
            problem->derivative[i * P + i] -= entry; /* a constant has no slope */
        }
}

static void make_point(Problem *problem, int point)
{
    const int elements[3] = {problem->ranks, E, E};
    const int element[3] = {problem->rank, point / ELEMENT / E, point / ELEMENT % E};
    const int node[3] = {point / FACE % P, point / P % P, point % P};
    double at[3], mass = 1, weight = 1;
    for (int axis = 0; axis < 3; axis++) {
        at[axis] = (element[axis] + (problem->nodes[node[axis]] + 1) / 2) / elements[axis];
        mass *= problem->weights[node[axis]] / (2 * elements[axis]);
        if (node[axis] == 0) weight *= element[axis] == 0 ? 0 : 0.5;
        if (node[axis] == P - 1) weight *= element[axis] == elements[axis] - 1 ? 0 : 0.5;
    }
    for (int axis = 0; axis < 3; axis++)
        problem->metric[axis * ELEMENT + point % ELEMENT] = mass * pow(2 * elements[axis], 2);
    double x = at[2], rest = sin(M_PI * at[0]) * sin(M_PI * at[1]) * exp(x);
    double source = rest * ((3 * M_PI * M_PI - 1) * sin(M_PI * x) - 2 * M_PI * cos(M_PI * x));
    problem->exact[point] = rest * sin(M_PI * x);
    problem->weight[point] = weight;
    problem->r[point] = problem->p[point] = weight > 0 ? source * mass / weight : 0;
}

#ifdef WITH_MPI
static double over_ranks(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

/* Sums the copies on the faces that this slab shares with those below and above it. */
static void share_between_ranks(const Problem *problem, double *field)
{
    for (int turn = 0; turn < 2; turn++) {
        int up = (problem->rank + turn) % 2, neighbour = problem->rank + (up ? 1 : -1);
        if (neighbour < 0 || neighbour == problem->ranks) continue;
        double face[E * E * FACE], *first = field + up * (ELEMENT - FACE);
        for (int i = 0; i < E * E * FACE; i++) face[i] = first[i / FACE * ELEMENT + i % FACE];
        MPI_Sendrecv_replace(face, E * E * FACE, MPI_DOUBLE, neighbour, 0, neighbour, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        for (int i = 0; i < E * E * FACE; i++) first[i / FACE * ELEMENT + i % FACE] += face[i];
    }
}
#else
#define over_ranks(value) (value)
#define share_between_ranks(problem, field)
#endif

static int solve(Problem *problem)
{
    const kiln_context *context = &problem->context;
    double *u = problem->u, *r = problem->r, *p = problem->p, *ap = problem->ap, *weight = problem->weight;
    double part = 0;
    must(weighted_dot_with(context, r, r, weight, &part));
    double residual = over_ranks(part), goal = 1e-22 * residual;
    int iteration = 0;
    for (; residual > goal && iteration < MAX_ITERATIONS; iteration++) {
        must(stiffness_with(context, p, problem->derivative, problem->metric, ap));
        share_between_ranks(problem, ap);
        must(weighted_dot_with(context, p, ap, weight, &part));
        must(descend_with(context, u, r, p, ap, weight, residual / over_ranks(part), &part));
        double previous = residual;
        residual = over_ranks(part);
        must(turn_with(context, p, r, residual / previous));
    }
    return iteration;
}

int main(void)
{
    static Problem problem;
    problem.ranks = problem.context.threads = 1;
#ifdef WITH_MPI
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &problem.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &problem.ranks);
#endif
#ifdef _OPENMP
    problem.context.threads = omp_get_max_threads();
    problem.context.parallel_for = kiln_openmp_parallel_for;
#endif
    make_basis(&problem);
    for (int point = 0; point < POINTS; point++) make_point(&problem, point);
    int iterations = solve(&problem);

    double squares = 0;
    for (int point = 0; point < POINTS; point++) squares += pow(problem.u[point] - problem.exact[point], 2);
    double error = sqrt(over_ranks(squares) / POINTS / problem.ranks);
    int right = error < 1e-5;
    if (problem.rank == 0)
        printf("%d ranks of %d threads, %d iterations, RMS error %.1e: %s\n", problem.ranks,
               problem.context.threads, iterations, error, right ? "ok" : "WRONG");
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
