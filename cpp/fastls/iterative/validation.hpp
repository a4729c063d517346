/// A path, and its cross-validation.
#pragma once

#include "fastls/iterative/folds.hpp"
#include "fastls/iterative/grid.hpp"
#include "fastls/iterative/path.hpp"

namespace fastls {

struct PathRequest {
  Options options;
  Array<Strength> strengths;  // Empty: the default grid.
  Grid grid;
  FoldPlan plan;
  bool leave_one_out = false, keep_residuals = false, fit_best_only = false;
  bool unscaled = false;  // Training sets get the whole strengths, and not their shares.
  /// Told how many more fits are done, and how many there are in all. May be called from any thread.
  std::function<void(Index, Index)> progress;
};

struct TargetPath {
  Array<Point> points;
  Index nobs = 0;
  Vector errors, spreads;  // As in Errors, whose unit is `error_unit`. Empty without folds.
  double error_unit = 1;
  /// For each point in turn, in the user's units: each fold's mean squared error. With leave-one-out, each
  /// row's residual if those are kept, and otherwise their weighted mean square.
  Vector details;
};

struct PathResult {
  Index features = 0;
  Array<Strength> strengths;
  Array<TargetPath> targets;
  Point worst_in_folds;  // The training fit that stopped furthest short, if any did.
};

/// The groups have the same X and each some of the targets, in order. They must have rows. While some
/// target's best point is the last of a default grid, the grid grows. Throws MethodFailed, and
/// std::invalid_argument if the folds leave nothing to train or test on.
PathResult validate(const Array<std::unique_ptr<Folds>>& groups, const PathRequest& request);

/// The groups of dense data: one for each target if their missing rows may differ, and otherwise one.
Array<std::unique_ptr<Folds>> dense_groups(const Dataset& data, const PathRequest& request);

}  // namespace fastls
