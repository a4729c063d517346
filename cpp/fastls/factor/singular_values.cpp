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

/// A step's two reflectors are applied only as the next step reads each column:
/// column j -= left * left_multiples[j] + product * right[j].
struct Pending {
  const double *left, *product;
  double *left_multiples, *right;
};

/// Brings some columns up to date, finds their part of the next step's reflectors, and adds to `share`
/// their product with the right one. Runs over whole vectors from `top`: `left` is 0 above `step`.
template <int Columns>
void sweep(View a, Index first, Index top, Index step, Pending pending, const double* left,
           double left_factor, double* share) {
  double* const columns = a.column(first);
  const Index stride = a.stride, rows = a.rows;
  Lanes multiples[Columns], entries[Columns], dots[Columns];
  FASTLS_UNROLL for (int c = 0; c < Columns; ++c) {
    multiples[c] = Lanes::all(pending.left_multiples[first + c]),
    entries[c] = Lanes::all(pending.right[first + c]);
    dots[c] = Lanes::zero();
  }
  for (Index i = top; i < rows; i += Lanes::width) {
    const Lanes old_left = Lanes::load(pending.left + i), product = Lanes::load(pending.product + i),
                new_left = Lanes::load(left + i);
    FASTLS_UNROLL for (int c = 0; c < Columns; ++c) {
      double* address = columns + i + c * stride;
      const Lanes value = subtract_product(product, entries[c],
                                           subtract_product(old_left, multiples[c], Lanes::load(address)));
      value.store(address);
      dots[c] = multiply_add(new_left, value, dots[c]);
    }
  }
  FASTLS_UNROLL for (int c = 0; c < Columns; ++c) {
    const double multiple = pending.left_multiples[first + c] = left_factor * dots[c].sum();
    entries[c] = Lanes::all(pending.right[first + c] = a(step, first + c) - multiple * left[step]);
  }
  for (Index i = top; i < rows; i += Lanes::width) {
    Lanes sum = Lanes::load(share + i);
    FASTLS_UNROLL for (int c = 0; c < Columns; ++c) sum =
        multiply_add(entries[c], Lanes::load(columns + i + c * stride), sum);
    sum.store(share + i);
  }
}

/// One pass over the trailing matrix per step.
Bidiagonal bidiagonalise(Matrix& a) {
  const Index size = a.rows, padded = round_up(size, Lanes::width);
  constexpr Index max_parts = 16, min_part_entries = 1 << 14, group = 4;
  for (Index j = 0; j < size; ++j) std::fill(a.column(j) + size, a.column(j) + padded, 0.0);
  Bidiagonal result{Vector(size), Vector(size)};
  const Matrix vectors = Matrix::zeros(size, 5),
               shares(size, std::clamp<Index>(size * size / min_part_entries, 1, max_parts));
  double *left = vectors.column(0), *old_left = vectors.column(1), *product = vectors.column(2);
  double *left_multiples = vectors.column(3), *right = vectors.column(4);
  for (Index k = 0; k < size; ++k) {
    const Index rest = size - k - 1, top = k / Lanes::width * Lanes::width;
    std::swap(left, old_left);
    std::fill(left + top, left + k, 0.0);
    for (Index i = k; i < size; ++i)
      left[i] = a(i, k) - old_left[i] * left_multiples[k] - product[i] * right[k];
    result.diagonal[k] = squared_norm(left + k, rest + 1);
    if (rest == 0) break;
    const double left_factor = make_reflector(left + k, result.diagonal[k]);

    const Index step =
        round_up(ceil_div(rest, std::clamp<Index>(rest * rest / min_part_entries, 1, shares.cols)), group);
    parallel_ranges(rest, step, 16.0 * rest * rest, [&](Index first, Index count) {
      double* share = shares.column(first / step);
      std::fill(share + top, share + padded, 0.0);
      for (Index j = 0; j < count; j += group) {
        with_constant<group>(count - j, [&](auto columns) {
          sweep<columns>(a, k + 1 + first + j, top, k, {old_left, product, left_multiples, right}, left,
                         left_factor, share);
        });
      }
    });

    const Index next = k + 1;
    const double first_entry = right[next];
    result.above[k] = squared_norm(right + next, rest);
    const double right_factor = make_reflector(right + next, result.above[k]);
    // The shares are of the row as it was, and of columns that have yet to take the left reflector.
    const double head = right[next] - first_entry,
                 along_left = dot(left_multiples + next, right + next, rest);
    for (Index part = 1; part * step < rest; ++part)
      add_multiple(shares.data + next, 1, shares.column(part) + next, rest);
    for (Index i = next; i < size; ++i)
      product[i] = right_factor * (shares.data[i] + head * a(i, next) - along_left * left[i]);
    product[k] = 0;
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
