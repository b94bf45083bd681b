// Eigen at fixed sizes.
#include "eigen.hpp"

extern "C" void run(void **args)
{
    const auto f = at<Matrix<6, 6>>(args[3]), q = at<Matrix<6, 6>>(args[4]);
    const auto h = at<Matrix<3, 6>>(args[5]);
    const auto r = at<Matrix<3, 3>>(args[6]);
    for (int track = 0; track < TRACKS; track++) {
        auto x = at<Vector<6>>(args[0], track);
        auto p = at<Matrix<6, 6>>(args[1], track);
        const Vector<6> predicted = f * x;
        const Matrix<6, 6> moved = f * p, spread = moved * f.transpose() + q;
        const Matrix<3, 6> seen = h * spread;
        const Matrix<3, 3> innovation = seen * h.transpose() + r;
        const Matrix<3, 6> gain = solve(innovation, seen);
        const Vector<3> surprise = at<Vector<3>>(args[2], track) - h * predicted;
        x.noalias() = predicted + gain.transpose() * surprise;
        p.noalias() = spread - gain.transpose() * seen;
    }
}
