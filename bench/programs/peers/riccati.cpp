// Eigen at fixed sizes. LAZY keeps these small products away from its blocked kernel.
#include "eigen.hpp"

#ifdef LAZY
#define TIMES(a, b) (a).lazyProduct(b)
#else
#define TIMES(a, b) ((a) * (b))
#endif

extern "C" void run(void **args)
{
    const auto a = at<Matrix<12, 12>>(args[0]), q = at<Matrix<12, 12>>(args[2]);
    const auto b = at<Matrix<12, 4>>(args[1]);
    const auto r = at<Matrix<4, 4>>(args[3]);
    Matrix<12, 12> p = q;
    for (int t = 9; t >= 0; t--) {
        const Matrix<4, 12> steered = TIMES(b.transpose(), p), coupling = TIMES(steered, a);
        const Matrix<4, 4> cost = TIMES(steered, b) + r;
        auto gain = at<Matrix<4, 12>>(args[4], t);
        gain = solve(cost, coupling);
        const Matrix<12, 12> moved = TIMES(p, a);
        p.noalias() = q + TIMES(a.transpose(), moved) - TIMES(coupling.transpose(), gain);
    }
    at<Matrix<12, 12>>(args[5]) = p;
}
