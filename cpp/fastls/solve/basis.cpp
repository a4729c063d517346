#include "fastls/solve/basis.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"

namespace fastls {
namespace {

// An estimate of the smallest singular value is trusted only this far above the noise.
constexpr double estimate_margin = 8;

/// The share of the noise, 1 in each column, by which the last of `rank` pivots stands out: the
/// noise of the columns that explain it counts too.
double last_pivot_strength(View lower, Index first_feature, Index rank) {
  const Index size = rank - first_feature;
  Vector combination(size);
  combination.back() = 1;
  solve_lower_transposed(lower.block(first_feature, first_feature, size, size), combination.data());
  return 1 / std::sqrt(squared_norm(combination.data(), size));
}

}  // namespace

ColumnSizes column_sizes(const Coordinates& coordinates, const Vector& squares, const double* products,
                         const Vector& penalty) {
  ColumnSizes sizes(squares.size());
  const double total_weight = coordinates.intercept ? squares[0] : 0;
  for (Index j = 0; j < length(sizes); ++j) {
    ColumnSize& size = sizes[j];
    size.norm = size.centred = size.bound = std::sqrt(squares[j]);
    if (coordinates.intercept && j > 0) {
      const double offset = products[j] / products[0];
      size.centred = std::sqrt(std::max(squares[j] - total_weight * square(offset), 0.0));
      size.mean = coordinates.shift[j] + offset;
      size.bound = std::sqrt(square(size.centred) + total_weight * square(size.mean));
    }
    // A penalty makes the answer unique, whatever the precision of the data.
    const bool penalised = !penalty.empty() && penalty[j] > 0;
    size.noise = factorisation_noise * size.norm + (penalised ? 0 : coordinates.precision[j] * size.bound);
  }
  return sizes;
}

ColumnSizes column_sizes(const Coordinates& coordinates, View rows, const Vector& penalty) {
  Vector squares(rows.cols), products(rows.cols);
  for (Index j = 0; j < rows.cols; ++j) {
    squares[j] = squared_norm(rows.column(j), rows.rows);
    products[j] = dot(rows.column(j), rows.data, rows.rows);
  }
  return column_sizes(coordinates, squares, products.data(), penalty);
}

Matrix Basis::rows() const {
  Matrix result(rank(), lower.rows);
  for (Index first = 0; first < result.rows; first += line_doubles) {
    const Index last = std::min(first + line_doubles, result.rows);
    for (Index j = 0; j < result.cols; ++j) {
      for (Index i = first; i < last; ++i) result(i, order[j]) = lower(j, i);
    }
  }
  return result;
}

bool Basis::measure(const Coordinates& coordinates, const ColumnSizes& sizes) {
  const Index first = coordinates.first_feature(), size = rank() - first;
  Vector norms(size);
  double noise = 0;
  for (Index i = 0; i < size; ++i) {
    const ColumnSize& column = sizes[order[first + i]];
    norms[i] = column.centred;
    noise = std::max(noise, column.centred > 0 ? column.noise / column.centred : infinity);
  }
  extremes = estimate_extremes(lower.block(first, first, size, size), norms.data());
  return extremes.smallest > estimate_margin * noise;
}

Matrix Basis::coefficients(const Coordinates& coordinates, Index first, Index count) const {
  Matrix rows = Matrix::copy_of(lower.row_range(first, count));
  if (count == 1) {
    Vector entries(rank());
    for (Index j = 0; j < rank(); ++j) entries[j] = rows(0, j);
    solve_lower_transposed(lower, entries.data());
    for (Index j = 0; j < rank(); ++j) rows(0, j) = entries[j];
  } else {
    solve_lower_transposed_rows(triangle(), rows);
  }
  unshift(coordinates, rows, first);
  return rows;
}

void Basis::unshift(const Coordinates& coordinates, View rows, Index first, double direction) const {
  if (!coordinates.intercept) return;
  for (Index i = 0; i < rows.rows; ++i) rows(i, 0) += direction * coordinates.shift[order[first + i]];
  for (Index j = 1; j < rank(); ++j)
    add_multiple(rows.data, -direction * coordinates.shift[order[j]], rows.column(j), rows.rows);
}

Matrix Basis::scatter(View rows) const {
  Matrix columns = Matrix::zeros(predictors(), rows.rows);
  for (Index t = 0; t < rows.rows; ++t) {
    for (Index j = 0; j < rank(); ++j) columns(order[j], t) = rows(t, j);
  }
  return columns;
}

Basis full_basis(Summary&& factored) {
  Basis basis{
      Indices(factored.lower.rows), std::move(factored.lower), std::move(factored.target_squares), {}};
  std::iota(basis.order.begin(), basis.order.end(), 0);
  return basis;
}

Basis gram_basis(Gram&& gram, const ColumnSizes& sizes, Index max_dependent) {
  const Index predictors = gram.lower.cols;
  Vector floors(predictors);
  for (Index j = 0; j < predictors && max_dependent > 0; ++j) {
    floors[j] = gram_pivot_noise * square(sizes[j].norm) + square(estimate_margin * sizes[j].noise);
  }
  const Index dependents = cholesky(gram.lower, floors.data(), max_dependent);
  if (dependents > max_dependent) return {};
  Basis basis = full_basis(std::move(gram));
  Matrix& lower = basis.lower;
  for (Index j = 0; j < predictors; ++j) {
    std::fill_n(lower.column(j), j, 0.0);
    for (Index t = 0; t < length(basis.leftover); ++t) basis.leftover[t] -= square(lower(predictors + t, j));
  }
  if (dependents == 0) return basis;

  std::stable_partition(basis.order.begin(), basis.order.begin() + predictors,
                        [&](Index j) { return lower(j, j) != 0; });
  Matrix kept(lower.rows, predictors - dependents);
  for (Index j = 0; j < kept.cols; ++j) {
    for (Index i = 0; i < kept.rows; ++i) kept(i, j) = lower(basis.order[i], basis.order[j]);
  }
  lower = std::move(kept);
  return basis;
}

Basis reveal_basis(const Coordinates& coordinates, Matrix rows, const ColumnSizes& sizes) {
  const Index predictors = coordinates.predictors, first = coordinates.first_feature();
  const auto unit = [&](Index j) { return j < predictors && sizes[j].noise > 0 ? sizes[j].noise : 1; };
  for (Index j = 0; j < predictors; ++j) multiply(rows.column(j), 1 / unit(j), rows.rows);
  const PivotedQr qr(std::move(rows), first, predictors, 1);
  Matrix lower = qr.lower();
  Index rank = qr.rank();
  while (rank > first && last_pivot_strength(lower, first, rank) < 0.5) --rank;

  Basis basis{qr.order(),
              rank == qr.rank() ? std::move(lower) : Matrix::copy_of(lower.column_range(0, rank)),
              Vector(coordinates.targets),
              {}};
  Vector units(predictors);
  for (Index i = 0; i < predictors; ++i) units[i] = unit(basis.order[i]);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = j; i < predictors; ++i) basis.lower(i, j) *= units[i];
  }
  for (Index t = 0; t < coordinates.targets; ++t)
    basis.leftover[t] = qr.leftover_squares(predictors + t, rank);
  return basis;
}

Basis checked_basis(const Coordinates& coordinates, Basis full, const ColumnSizes& sizes) {
  if (full.measure(coordinates, sizes)) return full;
  Basis basis = reveal_basis(coordinates, full.rows(), sizes);
  add_multiple(basis.leftover.data(), 1, full.leftover.data(), coordinates.targets);
  basis.measure(coordinates, sizes);
  return basis;
}

}  // namespace fastls
