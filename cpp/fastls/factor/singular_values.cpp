// Singular values without vectors: Householder reflections to a bidiagonal, then bisection.
#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/svd.hpp"

namespace fastls {
namespace {

// Relative to a matrix of norm 1: what is smaller counts as zero, and its square is still normal.
constexpr double negligible = 0x1p-256;

/// The squares of a bidiagonal's entries.
struct Bidiagonal {
  Vector diagonal, above;
};

/// Turns x, of these squares, into the v of the reflector I - factor v v' that reduces it. Returns the
/// factor.
double make_reflector(double* x, double squares) {
  if (squares < square(negligible)) return 0;
  const double norm = std::copysign(std::sqrt(squares), x[0]);
  x[0] += norm;
  return 1 / (norm * x[0]);
}

/// One pass over the trailing matrix per step. A column takes the right reflector of the step
/// before, then this step's left one, and then adds its share to the next right one's product.
Bidiagonal bidiagonalise(View a) {
  const Index size = a.rows;
  constexpr Index max_parts = 16, min_part_entries = 1 << 14;
  Bidiagonal result{Vector(size), Vector(size)};
  // The right reflector still to apply is: column j -= product * row[j].
  Vector product(size), row(size);
  Matrix shares(size, std::clamp<Index>(size * size / min_part_entries, 1, max_parts));
  for (Index k = 0; k < size; ++k) {
    const Index height = size - k, rest = height - 1;
    double* left = &a(k, k);
    add_multiple(left, -row[k], &product[k], height);
    result.diagonal[k] = squared_norm(left, height);
    if (rest == 0) break;
    const double left_factor = make_reflector(left, result.diagonal[k]);

    const Index step = ceil_div(rest, std::clamp<Index>(rest * rest / min_part_entries, 1, shares.cols));
    parallel_ranges(rest, step, 16.0 * rest * rest, [&](Index first, Index count) {
      double* share = shares.column(first / step);
      const double* pending = &product[k];
      std::fill_n(share, height, 0.0);
      for (Index j = k + 1 + first; j <= k + first + count; ++j) {
        double* column = &a(k, j);
        add_multiple(column, -row[j], pending, height);
        const double multiple = left_factor * dot(left, column, height);
        row[j] = column[0] - multiple * left[0];
        const Lanes multiples = Lanes::all(multiple), entry = Lanes::all(row[j]);
        for_each_vector(height, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
          const Lanes value = subtract_product(multiples, load(left + i), load(column + i));
          store(column + i, value);
          store(share + i, multiply_add(entry, value, load(share + i)));
        });
      }
    });

    double *right = &row[k + 1], *next = &product[k + 1];
    const double first_entry = right[0];
    result.above[k] = squared_norm(right, rest);
    const double right_factor = make_reflector(right, result.above[k]);
    std::fill_n(next, rest, 0.0);
    for (Index part = 0; part * step < rest; ++part)
      add_multiple(next, right_factor, shares.column(part) + 1, rest);
    add_multiple(next, right_factor * (right[0] - first_entry), &a(k + 1, k + 1), rest);
  }
  return result;
}

/// Finds the values from the `first` largest on, one per lane, given that none is above 1.
template <int Vectors>
void bisect(const Bidiagonal& matrix, Index first, double* values) {
  const Index size = length(matrix.diagonal);
  Lanes low[Vectors], high[Vectors], smaller_ones[Vectors];
  for (int i = 0; i < Vectors * Lanes::width; ++i) values[i] = double(size - 1 - first - i);
  for (int v = 0; v < Vectors; ++v) {
    low[v] = Lanes::all(negligible), high[v] = Lanes::all(1),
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
      const Lanes diagonal = Lanes::all(matrix.diagonal[i]), above = Lanes::all(matrix.above[i]);
      FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
        // The nudge keeps a pivot from being exactly 0.
        const Lanes pivot = (diagonal + carried[v]) + shift[v] * Lanes::all(0x1p-200);
        below[v] += (pivot < Lanes::zero()) & Lanes::all(1);
        carried[v] = multiply_add(above, carried[v] / pivot, shift[v]);
      }
    }
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Lanes overshot = smaller_ones[v] < below[v];
      high[v] = Lanes::select(overshot, middle[v], high[v]);
      low[v] = Lanes::select(overshot, low[v], middle[v]);
    }
  }
  for (int v = 0; v < Vectors; ++v)
    ((Lanes::all(2 * negligible) < low[v]) & low[v]).store(values + v * Lanes::width);
}

}  // namespace

Vector singular_values(Matrix matrix) {
  const Index size = matrix.rows;
  double squares = 0;
  for (Index j = 0; j < size; ++j) squares += squared_norm(matrix.column(j), size);
  if (squares == 0) return Vector(size);
  const double scale = std::ldexp(2.0, std::ilogb(std::sqrt(squares)));
  for (Index j = 0; j < size; ++j) multiply(matrix.column(j), 1 / scale, size);
  const Bidiagonal bidiagonal = bidiagonalise(matrix);

  constexpr int vectors = 4;
  Vector values(round_up(size, Lanes::width));
  if (size == 2) {
    const double a = std::sqrt(bidiagonal.diagonal[0]), b = std::sqrt(bidiagonal.diagonal[1]),
                 c = bidiagonal.above[0];
    values[0] = (std::sqrt(square(a + b) + c) + std::sqrt(square(a - b) + c)) / 2;
    values[1] = a * b / values[0];
  } else if (size == 1) {
    values[0] = std::abs(std::sqrt(squares) / scale);
  } else {
    parallel_ranges(size, vectors * Lanes::width, 1000 * square(size), [&](Index first, Index count) {
      with_constant<vectors>(ceil_div(count, Lanes::width),
                             [&](auto used) { bisect<used>(bidiagonal, first, &values[first]); });
    });
  }
  values.resize(size);
  multiply(values.data(), scale, size);
  return values;
}

}  // namespace fastls
