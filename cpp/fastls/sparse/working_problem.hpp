/// A sparse regression in the coordinates that the solvers share.
///
/// Centring would fill X, so the solvers subtract the means as they go. That loses the digits of a
/// column which lies far from 0, such as a timestamp. But such a column is nearly full, so it is shifted.
#pragma once

#include "fastls/solve/factorization.hpp"
#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/solve/solution.hpp"
#include "fastls/sparse/grouped_lines.hpp"
#include "fastls/sparse/sparse_matrix.hpp"

namespace fastls {

// A triangle of this order takes 1 GB, past which direct methods are out of reach.
inline constexpr Index max_direct_order = 11'000;

// A mean of up to this many deviations costs the solvers less than two digits.
inline constexpr double max_offset = 4;

/// Leaves out rows of weight 0 and empty columns, and copies X only if something about it changes.
struct WorkingProblem {
  /// `data` has everything but X. The census must have rows. Throws BadValue.
  WorkingProblem(const SparseMatrix& matrix, const Dataset& data, const Census& census, double l2);
  WorkingProblem(const WorkingProblem&) = delete;

  Index rows() const { return x.lines; }
  Index features() const { return x.width; }
  Index targets() const { return y.cols; }
  /// The tile columns of a feature and of a target.
  Index feature_column(Index feature) const { return coordinates.first_feature() + feature; }
  Index target_column(Index target) const { return coordinates.predictors + target; }
  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  const GroupedLines& grouped_rows() const { return grouped_ ? *grouped_ : grouped_.emplace(x); }

  /// Corrects coefficients that were fitted to `x` for the lifting of its faint columns.
  void lower_lifted(View coefficients) const;
  /// Gives each of the user's columns a coefficient, from one for each feature.
  Matrix restore_columns(View coefficients) const;

  Compressed x;    // By rows; scaled and shifted, but not weighted.
  View y;          // The same.
  Vector weights;  // Scaled. Empty if all are 1.
  Indices kept;    // The user's column for each feature.
  Index user_columns;
  double weight_spread;  // As in Census.
  Coordinates coordinates;
  // For each tile column:
  Vector mean;  // What the shift left of it; 0 without an intercept.
  Vector norm;  // Weighted and centred, without the penalty. 0 if it is constant, to its precision.
  Factorization unfactored;              // Only the next two.
  Vector& penalty = unfactored.penalty;  // Empty if there is none.
  ColumnSizes& sizes = unfactored.sizes;

 private:
  Matrix y_storage_;
  mutable std::optional<GroupedLines> grouped_;
  /// A column that the penalty drowns changes no residual, and its coefficient is in proportion to it.
  /// So it is multiplied by 2 to this power, lest its squares underflow. Empty if all are 0.
  Array<int> lifts_;
};

}  // namespace fastls
