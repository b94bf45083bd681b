// Eigen at fixed sizes.
#include "eigen.hpp"

extern "C" void run(void **args)
{
    for (int i = 0; i < 10000; i++)
        at<Vector<6>>(args[2], i) =
            at<Matrix<6, 6>>(args[0], i).partialPivLu().solve(at<Vector<6>>(args[1], i));
}
