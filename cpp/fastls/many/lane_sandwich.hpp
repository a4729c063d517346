/// Sandwich covariances of small problems, one in each lane. The scores are whitened, so their Gram is
/// near a multiple of the identity and can be factored as it is. Where it is not, `infer` must take over.
#pragma once

#include "fastls/many/lane_factor.hpp"
#include "fastls/many/lane_results.hpp"

namespace fastls {

/// What a lane gets does not depend on the others, to the bit.
class LaneSandwich {
 public:
  /// Each lag adds a row to the scores, which must stay in the cache.
  static constexpr Index max_lags = 256;

  /// Keeps references. The tile has one target, and is read as a GramSolver leaves it.
  LaneSandwich(const CovarianceRequest& request, const LaneTile& tile, const LaneResults& results,
               Index max_rows);

  /// Replaces the classical root of a finished record, and distrusts the lanes where that is not accurate.
  void adjust(const LaneSources& sources, Lanes* record);

 private:
  /// Returns the least of 1 - leverage.
  Lanes write_scores(const Lanes* record);
  /// These replace the scores by their sums, and return the number of those.
  Index sum_windows();
  Index sum_clusters(const LaneSources& sources, Lanes& cluster_counts);
  /// Turns the meat into an upper triangle C with C C' = meat. Returns the mask of where that is accurate.
  Lanes factor_meat();

  Lanes* row(Index i) const { return scores_.data() + i * size_; }
  bool is_present(Index i, int lane) const { return scalars(&tile_.weights[i])[lane] > 0; }

  const CovarianceRequest& request_;
  const LaneTile& tile_;
  const LaneResults& results_;
  const Index size_;
  const LaneBuffer scores_, meat_;
};

}  // namespace fastls
