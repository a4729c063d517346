#include "fastls/solve/cutoff.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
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

Vector design_singular_values(const Coordinates& coordinates, View lower) {
  const double scale = smallest_scale(coordinates, lower);
  Vector values = singular_values(feature_block(coordinates, lower, common_units(coordinates, scale)));
  multiply(values.data(), 1 / scale, length(values));
  return values;
}

Truncation::Truncation(const Coordinates& coordinates, const Triangle& triangle, Index rank)
    : coordinates_(coordinates),
      triangle_(triangle),
      units_(common_units(coordinates, smallest_scale(coordinates, triangle.lower))),
      svd_(svd(feature_block(coordinates, triangle.lower, units_))),
      rotated_(Matrix::zeros(coordinates.targets, std::min(rank, count_above(svd_.values, 0)))) {
  add_product(rotated_, 1,
              triangle.lower.block(coordinates.predictors, coordinates.first_feature(), coordinates.targets,
                                   length(units_)),
              svd_.v);
}

Matrix Truncation::coefficients() const {
  const Index first = coordinates_.first_feature(), targets = coordinates_.targets,
              predictors = coordinates_.predictors;
  const View lower = triangle_.lower;
  Matrix divided = Matrix::copy_of(rotated_), rows = Matrix::zeros(targets, predictors);
  for (Index j = 0; j < divided.cols; ++j) multiply(divided.column(j), 1 / svd_.values[j], targets);
  add_product(rows.column_range(first, length(units_)), 1, divided, transposed(svd_.u));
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
  Matrix rows = Matrix::zeros(rotated_.cols, coordinates_.columns());
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < length(units_); ++j)
      rows(i, first + j) = units_[j] > 0 ? svd_.values[i] * svd_.u(j, i) / units_[j] : 0;
    for (Index t = 0; t < coordinates_.targets; ++t) rows(i, predictors + t) = rotated_(t, i);
  }
  Triangle truncated(predictors, coordinates_.targets);
  truncated.lower.column_range(0, first).assign(triangle_.lower);
  truncated.absorb(rows);
  return truncated;
}

}  // namespace fastls
