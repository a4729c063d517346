// Householder reflections to a bidiagonal, with one pass over the trailing matrix per step.
#include "fastls/factor/bidiagonal.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/parts.hpp"

namespace fastls {
namespace {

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

}  // namespace

double normalise(Matrix& matrix) {
  const Index size = matrix.rows;
  double squares = 0;
  for (Index j = 0; j < size; ++j) squares += squared_norm(matrix.column(j), size);
  const double factor = scale_to_one(std::sqrt(squares)) / 2;
  for (Index j = 0; j < size; ++j) multiply(matrix.column(j), factor, size);
  matrix.clear_padding();
  return 1 / factor;
}

Bidiagonalised::Bidiagonalised(Matrix matrix) : scale(normalise(matrix)) {
  const View a = matrix;
  const Index size = a.rows, padded = round_up(size, Lanes::width);
  constexpr Index group = 4;
  left = {std::move(matrix), 0}, right = {Matrix(size, size), 1}, middle = {Vector(size), Vector(size)};
  const Matrix vectors = Matrix::zeros(size, 5), shares(size, parts_for(3 * size * size));
  double *column = vectors.column(0), *old_column = vectors.column(1), *product = vectors.column(2);
  double *multiples = vectors.column(3), *row = vectors.column(4);
  for (Index k = 0; k < size; ++k) {
    const Index next = k + 1, rest = size - next, top = k / Lanes::width * Lanes::width;
    std::swap(column, old_column);
    std::fill(column + top, column + k, 0.0);
    for (Index i = k; i < size; ++i) column[i] = a(i, k) - old_column[i] * multiples[k] - product[i] * row[k];
    const Reflections::Step down = left.add(column);
    middle.diagonal[k] = down.image;
    if (rest == 0) break;

    const Index parts = parts_for(3 * rest * rest), step = round_up(ceil_div(rest, parts), group);
    for_each_part(parts, [&](Index part) {
      const Index first = part * step, count = std::min(step, rest - first);
      double* share = shares.column(part);
      std::fill(share + top, share + padded, 0.0);
      for (Index j = 0; j < count; j += group) {
        with_constant<group>(count - j, [&](auto columns) {
          sweep<columns>(a, next + first + j, top, k, {old_column, product, multiples, row}, column,
                         down.factor, share);
        });
      }
    });

    const double first_entry = row[next];
    const Reflections::Step across = right.add(row);
    middle.above[k] = across.image;
    // The shares are of the row as it was, and of columns that have yet to take the left reflector.
    const double head = row[next] - first_entry, along_column = dot(multiples + next, row + next, rest);
    for (Index part = 1; part < parts; ++part)
      add_multiple(shares.data + next, 1, shares.column(part) + next, rest);
    for (Index i = next; i < size; ++i)
      product[i] = across.factor * (shares.data[i] + head * a(i, next) - along_column * column[i]);
    product[k] = 0;
  }
}

}  // namespace fastls
