/// The shortest exact fit of small problems with fewer rows than columns, one in each lane: w = X'(XX')^-1 y,
/// and a step of refinement. A lane is trusted only if its rows are plainly independent.
#pragma once

#include "fastls/many/lane_factor.hpp"
#include "fastls/many/lane_results.hpp"

namespace fastls {

class WideSolver {
 public:
  /// Keeps references to its arguments.
  WideSolver(const Dataset& data, const LaneResults& results, LaneTile& tile, Index max_rows);

  /// Fills a record from the tile, which it overwrites.
  void solve(Lanes* record);

 private:
  /// An exact fit passes through any one row, so taking that from all removes the intercept.
  void subtract_anchor();
  /// coef += X'(XX')^-1 (y - X coef).
  void improve(const LaneFactor& factor, Index column, Lanes* coef) const;

  const Dataset& data_;
  const LaneResults& results_;
  LaneTile& tile_;
  double precision_ = 0;   // Of the coarsest column.
  const Vector no_noise_;  // For each row.
  const LaneBuffer products_, entries_, anchor_, dual_;
  const LaneColumns rows_;
};

}  // namespace fastls
