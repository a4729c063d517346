/// Least squares and ridge for small problems, one in each lane: a Gram, its factor, and refinement in
/// working precision, which makes the answer backward stable. A lane in any doubt is not trusted.
#pragma once

#include "fastls/many/lane_factor.hpp"
#include "fastls/many/lane_results.hpp"

namespace fastls {

/// What a lane gets does not depend on the others, to the bit.
class GramSolver {
 public:
  /// Keeps references to its arguments. `data` must have features.
  GramSolver(const Dataset& data, const Options& options, const LaneResults& results, LaneTile& tile,
             Index max_rows);

  /// Fills a record from the tile, which it overwrites. Every lane must have rows.
  void solve(Lanes* record);

 private:
  /// Also finds the total weight and the heaviest row.
  Lanes count_rows();
  /// The column's value in the heaviest row. Taking it away first makes a constant column exactly 0.
  Lanes anchor(Index column) const;
  /// The column's mean, less `anchor`.
  Lanes offset_from(Lanes anchor, Index column) const;
  Lanes centred_squares(Index column) const;
  /// The mask of the lanes in which a feature has one value that is not 0.
  Lanes find_constant_feature() const;
  /// Centres the tile if there is an intercept, and multiplies it by the weights' roots.
  void prepare_rows();
  /// The mask of the lanes whose `squares` are 0 because the column is, and not by underflow.
  Lanes confirm_zero(Index column, Lanes squares) const;
  /// Returns the rank.
  Lanes factorize();
  /// One step, in the lanes of `mask`. Returns the target's squares.
  Lanes refine(Index target, Lanes mask, Lanes* coef, Lanes& rss);

  const Dataset& data_;
  const Options& options_;
  const LaneResults& results_;
  LaneTile& tile_;
  const Index features_;
  const Vector precisions_;
  const LaneBuffer gram_, entries_, means_, totals_, penalties_, gradient_, step_, scratch_;
  const LaneFactor factor_;
  const LaneColumns columns_;
  Lanes trusted_, total_weight_, heaviest_row_;
};

}  // namespace fastls
