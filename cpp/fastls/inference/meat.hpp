/// The middle of a sandwich covariance. Each kind is S'S for some rows S: the scores, their sums over
/// moving windows, or their sums over clusters. So each is summarised as a design is.
#pragma once

#include "fastls/inference/clusters.hpp"
#include "fastls/inference/scores.hpp"

namespace fastls {

struct Meat {
  Meat() = default;
  Meat(Index columns, bool as_triangle) : summary(columns, 0), is_triangle(as_triangle) {}

  /// Destroys `rows`.
  void add(View rows);
  void merge(const Meat& other);

  Triangle summary;  // Unless `is_triangle`, its `lower` holds the Gram, which takes half the time.
  bool is_triangle = false;
  Vector pinned;  // As in Scores::Workspace.
};

Meat meat_of_rows(const Scores& scores, bool as_triangle);

/// Of the sums over every window of lags + 1 rows, those that overhang the ends included. Rows l apart
/// share lags + 1 - l windows, which is Bartlett's weight times lags + 1. No row may be absent.
Meat meat_of_windows(const Scores& scores, Index lags, bool as_triangle);

Meat meat_of_clusters(const Scores& scores, const Clusters& clusters, bool as_triangle);

}  // namespace fastls
