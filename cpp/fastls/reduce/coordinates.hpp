/// The coordinates in which the solvers work.
#pragma once

#include <cmath>

#include "fastls/core/table.hpp"

namespace fastls {

/// Tiles have the columns [ones | X | y], with the ones only if there is an intercept; all but y
/// are predictors. A value appears as (value * scale - shift) * sqrt(weight * weight_scale).
///
/// Scales are powers of 2, and differ from 1 only where squares would overflow or underflow. Shifts
/// come with an intercept: they remove most of a column's mean, and make a constant one exactly 0.
struct Coordinates {
  bool intercept = false;
  Index predictors = 0, targets = 0;
  double weight_scale = 1;
  Vector scale, shift;
  Vector precision;  // Of each column's dtype: the relative error that its values may carry.

  Index columns() const { return predictors + targets; }
  /// Where X starts.
  Index first_feature() const { return intercept ? 1 : 0; }
};

// Columns of such sizes need no scaling: products of four of them, over epsilon^2, stay in range.
inline constexpr double safe_size = 1e30;

// A sum of squares within this bound, and above its reciprocal, shows a column of a safe size.
inline constexpr double safe_squares = 1e100;

/// The scale for a column of this size: 1, or the power of 2 that brings an unsafe size near 1.
inline double scale_for_size(double size) {
  return size < safe_size && size > 1 / safe_size ? 1 : scale_to_one(size);
}

/// A few roundings, to allow for a column that was computed from others.
inline double precision_of(Dtype dtype) { return dtype == Dtype::float32 ? 0x1p-22 : 0x1p-50; }

}  // namespace fastls
