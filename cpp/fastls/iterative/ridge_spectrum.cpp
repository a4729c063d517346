#include "fastls/iterative/ridge_spectrum.hpp"

#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {

void ErrorSums::add(double* residuals, const double* factors, const double* ones, Index count) {
  Lanes second = Lanes::zero(), fourth = second, by_weight = second;
  for_each_vector(count, [&](Index i, auto load, auto store) {
    const Lanes error = load(residuals + i) * load(factors + i), squared = error * error,
                one = load(ones + i);
    store(residuals + i, error);
    second += squared, fourth = multiply_add(squared, squared, fourth);
    by_weight = multiply_add(squared, one * one, by_weight);
  });
  *this += {second.sum(), fourth.sum(), by_weight.sum()};
}

Matrix inverse_transposed(View lower) {
  const Index order = lower.cols;
  Matrix inverse = Matrix::zeros(order, order);
  parallel_ranges(order, 32, order * square(order) / 3, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) inverse(i, i) = 1;
    const Index rest = order - first;
    solve_lower_rows(lower.block(first, first, rest, rest), inverse.block(first, first, count, rest));
  });
  return inverse;
}

}  // namespace fastls
