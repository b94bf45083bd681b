// Eigen at fixed sizes, with its vectorised logistic function and tanh.
#include "eigen.hpp"

enum { UNITS = 20, GATES = 4 * UNITS };

extern "C" void run(void **args)
{
    const float *x = static_cast<float *>(args[0]);
    float *y = static_cast<float *>(args[1]);
    using State = Vector<UNITS, float>;
    using Gates = Vector<GATES, float>;
    State h = at<State>(args[3]), c = at<State>(args[4]);
    const auto w_hidden = at<Eigen::Matrix<float, GATES, UNITS>>(args[6]);
    for (int t = 0, n = *static_cast<int *>(args[2]); t < n; t++) {
        Gates gates = x[t] * at<Gates>(args[5]) + at<Gates>(args[7]);
#ifdef LAZY
        gates += w_hidden.lazyProduct(h);
#else
        gates.noalias() += w_hidden * h;
#endif
        const auto gate = [&](int which) { return gates.segment<UNITS>(which * UNITS).array(); };
        c = gate(1).logistic() * c.array() + gate(0).logistic() * gate(2).tanh();
        h = gate(3).logistic() * c.array().tanh();
        y[t] = h.dot(at<State>(args[8]));
    }
    at<State>(args[3]) = h;
    at<State>(args[4]) = c;
}
