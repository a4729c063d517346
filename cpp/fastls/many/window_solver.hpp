/// The fit of a window in each lane, from its summary.
#pragma once

#include "fastls/many/lane_results.hpp"
#include "fastls/many/lane_summary.hpp"
#include "fastls/many/rolling_plan.hpp"

namespace fastls {

class WindowSolver {
 public:
  /// Keeps references to its arguments.
  WindowSolver(const RollingPlan& plan, const Options& options, const LaneResults& results);

  /// Fills a record. A lane is trusted if it has enough rows, and its rank and range are beyond doubt.
  void solve(const LaneSummary& window, Lanes* record);

  /// Stores the result for a lane of the last `solve` that is not trusted, whose window ends at the
  /// series' row `end`. That takes its summary to the careful solver or, failing that, its rows.
  void settle(const LaneSummary& window, int lane, Rows series, Index end);

 private:
  /// Sets the centred squares of all columns, and returns the mask of the lanes where they are in range.
  Lanes find_squares(const LaneSummary& window);
  Lanes residual_squares(const LaneTriangle& plain, const Lanes* coef, Index column) const;
  void unscale(Lanes* record) const;
  Solution solve_summary(const LaneSummary& window, int lane);
  Solution solve_rows(Rows series, Index end);

  const RollingPlan& plan_;
  const Options& options_;
  const LaneResults& results_;
  const Index features_, columns_;
  const Vector precisions_, penalties_;
  const LaneBuffer centred_, uncentred_, penalised_, scratch_, live_;
  const LaneColumns measures_;
  Lanes in_range_;
  Matrix weights_;  // For `solve_rows`, which writes only those that it needs.
};

}  // namespace fastls
