#include "fastls/iterative/ridge_spectrum.hpp"

#include "fastls/core/lanes.hpp"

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

}  // namespace fastls
