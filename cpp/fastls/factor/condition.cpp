#include "fastls/factor/condition.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {
namespace {

constexpr int iterations = 2;

/// The largest singular value of M, by power iteration from x with x <- M x and x <- M'x.
template <class Forward, class Backward>
double largest_gain(double* x, Index size, Forward forward, Backward backward) {
  double gain = 0;
  for (int i = 0; i < iterations; ++i) {
    forward(x);
    const double before = squared_norm(x, size);
    backward(x);
    gain = squared_norm(x, size) / before;
  }
  return std::sqrt(gain);
}

/// Irregular, so that no structured singular vector is orthogonal to it.
void fill_start(double* x, Index size) {
  for (Index i = 0; i < size; ++i) x[i] = 0.25 + double((i * i * 40503 + i * 9973) & 1023) / 1024;
}

}  // namespace

Extremes estimate_extremes(View lower, const double* norms) {
  const Index size = lower.cols;
  if (size < 2) return {size == 1 && lower(0, 0) == 0 ? 0.0 : 1.0, 1};
  if (size == 2) {
    const double largest = std::sqrt(1 + std::abs(lower(1, 0) / norms[1]));
    const double smallest = std::abs(lower(0, 0) / norms[0] * lower(1, 1) / norms[1]) / largest;
    return smallest > 0 ? Extremes{smallest, largest} : Extremes{0, 1};
  }
  const auto inverse = [&](double* x) {
    for (Index j = 0; j < size; ++j) x[j] *= norms[j];
    solve_lower(lower, x);
  };
  const auto inverse_transposed = [&](double* x) {
    solve_lower_transposed(lower, x);
    for (Index j = 0; j < size; ++j) x[j] *= norms[j];
  };
  const auto product = [&](double* x) {
    for (Index j = size - 1; j >= 0; --j) {
      add_multiple(x + j + 1, x[j], &lower(j, j) + 1, size - j - 1);
      x[j] *= lower(j, j);
    }
    for (Index j = 0; j < size; ++j) x[j] /= norms[j];
  };
  const auto product_transposed = [&](double* x) {
    for (Index j = 0; j < size; ++j) x[j] /= norms[j];
    for (Index j = 0; j < size; ++j) x[j] = dot(&lower(j, j), x + j, size - j);
  };
  double gains[2];
  parallel_for(2, 32 * square(size), [&](Index end) {
    Vector x(size);
    fill_start(x.data(), size);
    gains[end] = end == 0 ? largest_gain(x.data(), size, inverse, inverse_transposed)
                          : largest_gain(x.data(), size, product_transposed, product);
  });
  // Rows of norm 1 put 1 inside the range. NaN comes of a zero on the diagonal, or of overflow.
  return {gains[0] > 0 ? std::min(1 / gains[0], 1.0) : 0, gains[1] > 1 ? gains[1] : 1};
}

}  // namespace fastls
