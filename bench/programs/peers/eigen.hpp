// Eigen's fixed-size types over the kernels' row-major arguments.
#pragma once

#include <Eigen/Dense>

template <int Rows, int Columns, class Cell = double>
using Matrix = Eigen::Matrix<Cell, Rows, Columns, Eigen::RowMajor>;
template <int Size, class Cell = double> using Vector = Eigen::Matrix<Cell, Size, 1>;

template <class T> Eigen::Map<T> at(void *cells, int index = 0)
{
    return Eigen::Map<T>(static_cast<typename T::Scalar *>(cells) + index * T::SizeAtCompileTime);
}

// With INVERSE it uses Eigen's closed form, which unlike the plans does not pivot.
template <class A, class B> B solve(const A &a, const B &b)
{
#ifdef INVERSE
    return a.inverse().eval().lazyProduct(b);
#else
    return a.partialPivLu().solve(b);
#endif
}
