/// The results of the fits in a vector's lanes, on their way to the user's arrays.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/lane_tile.hpp"

namespace fastls {

/// Says where each number lies in a record of `size` vectors.
struct LaneResults {
  /// Each lane has `lane_targets` of the targets.
  LaneResults(Fits& destination, Index lane_targets);

  /// `trusted` is 1 where the record holds an answer, and otherwise 0.
  static constexpr Index trusted = 0, nobs = 1, rank = 2, cond = 3;
  Index rss(Index target) const { return 4 + target; }
  Index r2(Index target) const { return 4 + targets + target; }
  Index intercept(Index target) const { return 4 + 2 * targets + target; }
  Index coef(Index target) const { return 4 + 3 * targets + target * fits.features; }
  /// With `cov`: the root, as in Uncertainty, the norms of its rows, the tests' degrees of freedom,
  /// and the norms of the residuals.
  Index root() const { return coef(targets); }
  Index root_norms() const { return root() + fits.parameters * fits.parameters; }
  Index test_freedom() const { return root_norms() + fits.parameters; }
  Index residual_norm(Index target) const { return test_freedom() + 1 + target; }

  /// Sets r2 from rss. `total` is what that is measured against, and `squares` are the target's own.
  void score(Lanes* record, Index target, Lanes total, Lanes squares) const;
  /// Sets the norms and the degrees of freedom, from the root, nobs and rss.
  void measure_root(Lanes* record) const;

  /// Stores one lane from each of `members.count` records, which are `step` doubles apart. The i-th
  /// belongs to members[i], from its target first_targets[i * target_step] on.
  void store(const double* lane, Index step, Rows members, const Index* first_targets,
             Index target_step) const;

  Fits& fits;
  const Index targets, size;
};

}  // namespace fastls
