#include "fastls/solve/cutoff.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

/// Of the column that is largest in the user's units, roughly.
double smallest_scale(const Coordinates& coordinates, View lower) {
  double smallest = infinity;
  for (Index j = coordinates.first_feature(); j < coordinates.predictors; ++j) {
    bool is_zero = true;
    for (Index i = j; is_zero && i >= coordinates.first_feature(); --i) is_zero = lower(j, i) == 0;
    if (!is_zero) smallest = std::min(smallest, coordinates.scale[j]);
  }
  return smallest < infinity ? smallest : 1;
}

/// Undoes the columns' scales but for a common one, which keeps the entries in range.
Vector common_units(const Coordinates& coordinates, double common_scale) {
  Vector units(coordinates.scale.begin() + coordinates.first_feature(),
               coordinates.scale.begin() + coordinates.predictors);
  for (double& unit : units) unit = std::min(common_scale / unit, 1.0);
  return units;
}

Matrix feature_block(const Coordinates& coordinates, View lower, const Vector& units) {
  const Index first = coordinates.first_feature(), size = length(units);
  Matrix block = Matrix::zeros(size, size);
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) block(i, j) = lower(first + i, first + j) * units[i];
  }
  return block;
}

}  // namespace

DesignSpectrum::DesignSpectrum(const Coordinates& coordinates, View lower, double rcond) {
  const double scale = smallest_scale(coordinates, lower);
  units = common_units(coordinates, scale);
  reduced_ = Bidiagonalised(feature_block(coordinates, lower, units));
  // The diagonal lies between the extreme values. Those that come with the vectors are less exact near 0.
  double smallest = infinity, largest = 0;
  for (const double entry : reduced_.middle.diagonal)
    smallest = std::min(smallest, std::abs(entry)), largest = std::max(largest, std::abs(entry));
  values = rcond >= 16 * epsilon && smallest < rcond * largest ? svd().values : singular_values(reduced_);
  multiply(values.data(), 1 / scale, length(values));
}

const FactoredSvd& DesignSpectrum::svd() {
  if (svd_.values.empty()) svd_ = FactoredSvd(std::move(reduced_));
  return svd_;
}

Truncation::Truncation(const Coordinates& coordinates, const Triangle& triangle, DesignSpectrum& spectrum,
                       Index rank)
    : coordinates_(coordinates),
      triangle_(triangle),
      units_(spectrum.units),
      svd_(spectrum.svd()),
      rank_(rank),
      targets_(triangle.lower.block(coordinates.predictors, coordinates.first_feature(), coordinates.targets,
                                    length(units_))) {}

Matrix Truncation::coefficients() const {
  const Index first = coordinates_.first_feature(), targets = coordinates_.targets,
              predictors = coordinates_.predictors;
  const View lower = triangle_.lower;
  Matrix rows = Matrix::zeros(targets, predictors);
  rows.column_range(first, length(units_)).assign(svd_.solve_transposed_rows(targets_, rank_));
  for (Index j = first; j < predictors; ++j) multiply(rows.column(j), units_[j - first], targets);
  if (coordinates_.intercept) {
    add_multiple(rows.data, 1 / lower(0, 0), lower.data + predictors, targets);
    for (Index j = 1; j < predictors; ++j)
      add_multiple(rows.data, -lower(j, 0) / lower(0, 0), rows.column(j), targets);
  }
  return rows;
}

Triangle Truncation::triangle() const {
  const Index first = coordinates_.first_feature(), predictors = coordinates_.predictors;
  Matrix rows = Matrix::zeros(rank_, coordinates_.columns());
  const Matrix directions = svd_.u.range(0, rank_);
  rows.column_range(predictors, coordinates_.targets)
      .assign(svd_.v.dots(rank_, Matrix::transpose_of(targets_)));
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < length(units_); ++j)
      rows(i, first + j) = units_[j] > 0 ? svd_.values[i] * directions(j, i) / units_[j] : 0;
  }
  Triangle truncated(predictors, coordinates_.targets);
  truncated.lower.column_range(0, first).assign(triangle_.lower);
  truncated.absorb(rows);
  return truncated;
}

}  // namespace fastls
