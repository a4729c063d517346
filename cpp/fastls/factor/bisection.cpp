// A bidiagonal's singular values without its vectors.
#include <cmath>

#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/factor/bidiagonal.hpp"

namespace fastls {
namespace {

/// Finds the values from the `first` largest on, one per lane, given that none is above 1.
template <int Vectors>
void bisect(const Bidiagonal& matrix, Index first, double* values) {
  const Index size = length(matrix.diagonal);
  Lanes low[Vectors], high[Vectors], smaller_ones[Vectors];
  for (int i = 0; i < Vectors * Lanes::width; ++i) values[i] = double(size - 1 - first - i);
  for (int v = 0; v < Vectors; ++v) {
    low[v] = Lanes::all(negligible_entry), high[v] = Lanes::all(1),
    smaller_ones[v] = Lanes::load(values + v * Lanes::width);
  }
  constexpr int exponent_steps = 8, digit_steps = 53;
  for (int step = 0; step < exponent_steps + digit_steps; ++step) {
    Lanes middle[Vectors], shift[Vectors], carried[Vectors], below[Vectors];
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
      middle[v] =
          step < exponent_steps ? square_root(low[v] * high[v]) : (low[v] + high[v]) * Lanes::all(0.5);
      carried[v] = shift[v] = -(middle[v] * middle[v]);
      below[v] = Lanes::zero();
    }
    // As many values lie below the middle as B'B - middle^2 has negative pivots.
    for (Index i = 0; i < size; ++i) {
      const Lanes diagonal = Lanes::all(square(matrix.diagonal[i])),
                  above = Lanes::all(square(matrix.above[i]));
      FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
        // The nudge keeps a pivot from being exactly 0. Where the diagonal is, the ratio must still be 1.
        const Lanes nudge = shift[v] * Lanes::all(0x1p-200), pivot = (diagonal + carried[v]) + nudge;
        below[v] += (pivot < Lanes::zero()) & Lanes::all(1);
        carried[v] = multiply_add(above, (carried[v] + nudge) / pivot, shift[v]);
      }
    }
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Lanes overshot = smaller_ones[v] < below[v];
      high[v] = Lanes::select(overshot, middle[v], high[v]);
      low[v] = Lanes::select(overshot, low[v], middle[v]);
    }
  }
  for (int v = 0; v < Vectors; ++v)
    ((Lanes::all(2 * negligible_entry) < low[v]) & low[v]).store(values + v * Lanes::width);
}

}  // namespace

Vector singular_values(const Bidiagonal& matrix) {
  const Index size = length(matrix.diagonal);
  if (size == 1) return {std::abs(matrix.diagonal[0])};
  if (size == 2) {
    const double a = std::abs(matrix.diagonal[0]), b = std::abs(matrix.diagonal[1]),
                 c = square(matrix.above[0]);
    const double largest = (std::sqrt(square(a + b) + c) + std::sqrt(square(a - b) + c)) / 2;
    return {largest, largest > 0 ? a * b / largest : 0};
  }
  constexpr int vectors = 4;
  Vector values(round_up(size, Lanes::width));
  parallel_ranges(size, vectors * Lanes::width, 1000 * square(size), [&](Index first, Index count) {
    with_constant<vectors>(ceil_div(count, Lanes::width),
                           [&](auto used) { bisect<used>(matrix, first, &values[first]); });
  });
  values.resize(size);
  return values;
}

}  // namespace fastls
