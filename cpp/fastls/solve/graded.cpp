#include "fastls/solve/graded.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/solve/minimum_norm.hpp"

namespace fastls {
namespace {

// Within a band, the light rows lose at most 2 digits to the heavy ones.
constexpr double band_ratio = 0x1p14;

Array<Band> summarise_bands(Packer& packer) {
  Array<Band> bands;
  for (packer.lightest = infinity;;) {
    packer.heaviest = 0;
    for (Index row = 0; row < packer.rows(); ++row) {
      const double weight = packer.census.weight(packer.data, row);
      if (weight <= packer.lightest) packer.heaviest = std::max(packer.heaviest, weight);
    }
    if (packer.heaviest == 0) return bands;
    packer.lightest = std::min(packer.heaviest / band_ratio, std::nextafter(packer.heaviest, 0.0));
    const double root = std::sqrt(packer.heaviest);
    bands.push_back({equivalent_rows(packer, 1 / root), root});
  }
}

/// Reduces a band to its rank, so that no rounding is left to pass for data.
void reduce_to_rank(Band& band, const Coordinates& coordinates, Vector& leftover) {
  const ColumnSizes sizes = column_sizes(coordinates, band.rows, {});
  const Basis basis = reveal_basis(coordinates, std::move(band.rows), sizes);
  add_multiple(leftover.data(), square(band.root), basis.leftover.data(), length(leftover));
  band.rows = basis.rows();
}

/// Every band at one size, then rows of zeros.
Matrix stack_bands(const Array<Band>& bands, Index extra_rows) {
  Index height = 0;
  for (const Band& band : bands) height += band.rows.rows;
  Matrix stack = Matrix::zeros(height + extra_rows, bands[0].rows.cols);
  height = 0;
  for (const Band& band : bands) {
    stack.row_range(height, band.rows.rows).assign(band.rows);
    height += band.rows.rows;
  }
  return stack;
}

}  // namespace

std::optional<Solution> solve_barely_penalised(const Coordinates& coordinates, const Triangle& data,
                                               const Factorization& penalised) {
  const Basis& basis = penalised.basis;
  if (basis.dependents() == 0 && basis.extremes.condition() <= stiff_condition / 10) return {};
  Matrix rows = data.rows();
  if (reveal_basis(coordinates, Matrix::copy_of(rows), column_sizes(coordinates, rows, {})).dependents() == 0)
    return {};
  Array<Band> bands;
  bands.push_back({std::move(rows), 1});
  return solve_graded(coordinates, std::move(bands), penalised);
}

Solution solve_graded(Packer packer, const Factorization& weighted) {
  return solve_graded(packer.coordinates, summarise_bands(packer), weighted);
}

Solution solve_graded(const Coordinates& coordinates, Array<Band> bands, const Factorization& weighted) {
  const Index predictors = coordinates.predictors, targets = coordinates.targets;
  const Vector& penalty = weighted.penalty;
  Vector squares(targets);
  for (Band& band : bands) reduce_to_rank(band, coordinates, squares);

  const Index penalty_rows = penalty.empty() ? 0 : predictors;
  Matrix level = stack_bands(bands, penalty_rows);
  const Index data_rows = level.rows - penalty_rows;
  for (Index j = 0; j < penalty_rows; ++j) {
    if (penalty[j] > 0)
      level(data_rows + j, j) =
          std::max(std::sqrt(squared_norm(level.column(j), data_rows)), std::sqrt(penalty[j]));
  }
  Factorization levelled{weighted.method, penalty, column_sizes(coordinates, level, penalty), {}};
  const Basis& basis = levelled.basis = reveal_basis(coordinates, Matrix::copy_of(level), levelled.sizes);
  levelled.basis.measure(coordinates, levelled.sizes);

  const Index rank = basis.rank();
  const auto source = [&](Index j) { return j < rank ? basis.order[j] : predictors + j - rank; };
  const auto unit = [&](Index j) { return j < rank ? levelled.sizes[source(j)].norm : 1; };
  Matrix graded = Matrix::zeros(level.rows, rank + targets);
  for (Index j = 0; j < graded.cols; ++j) {
    Index row = 0;
    for (const Band& band : bands) {
      add_multiple(&graded(row, j), band.root / unit(j), band.rows.column(source(j)), band.rows.rows);
      row += band.rows.rows;
    }
    if (j < rank && penalty_rows > 0)
      graded(data_rows + source(j), j) = std::sqrt(penalty[source(j)]) / unit(j);
  }
  const PivotedQr qr(std::move(graded), coordinates.first_feature(), rank, 0);
  const Matrix lower = qr.lower();
  const Matrix solved = Matrix::copy_of(lower.row_range(rank, targets));
  solve_lower_transposed_rows(lower.row_range(0, qr.rank()), solved);

  const Matrix rows = Matrix::zeros(targets, rank);
  for (Index t = 0; t < targets; ++t) {
    squares[t] += qr.leftover_squares(rank + t, qr.rank());
    for (Index i = 0; i < qr.rank(); ++i) {
      const Index j = qr.order()[i];
      rows(t, j) = solved(t, i) / unit(j);
      if (penalty_rows > 0) squares[t] -= penalty[source(j)] * square(rows(t, j));
    }
    levelled.sizes[predictors + t] = weighted.sizes[predictors + t];
  }
  basis.unshift(coordinates, rows, predictors);
  const Matrix coefficients = basis.scatter(rows);
  if (basis.dependents() > 0) {
    shorten(coefficients, coordinates, basis, levelled.sizes,
            basis.coefficients(coordinates, rank, basis.dependents()));
  }
  return to_solution(coordinates, levelled, coefficients, squares);
}

}  // namespace fastls
