/// The clusters that have rows in one problem.
#pragma once

#include <algorithm>

#include "fastls/core/table.hpp"
#include "fastls/inference/uncertainty.hpp"

namespace fastls {

class Clusters {
 public:
  /// Of all the table's rows, if all are present.
  explicit Clusters(const CovarianceRequest& request)
      : codes(request.clusters), count(request.cluster_count) {}

  /// Numbers them as they appear. `is_present` takes a position in `rows`; an absent row joins the one
  /// before.
  template <class Test>
  Clusters(const CovarianceRequest& request, Rows rows, const Test& is_present) : own_(rows.count) {
    for (Index i = 0; i < rows.count; ++i) own_[i] = request.clusters[rows[i]];
    Index labels = request.cluster_count;
    if (labels > 16 * rows.count) {
      // One group among many must not take time for the clusters of all the others.
      Array<std::int64_t> sorted = own_;
      std::sort(sorted.begin(), sorted.end());
      for (auto& code : own_) code = std::lower_bound(sorted.begin(), sorted.end(), code) - sorted.begin();
      labels = rows.count;
    }
    Indices places(labels, -1);
    for (Index i = 0, last = 0; i < rows.count; ++i) {
      if (Index& place = places[own_[i]]; is_present(i)) last = place = place < 0 ? count++ : place;
      own_[i] = last;
    }
    codes = own_.data();
  }
  Clusters(const Clusters&) = delete;

  const std::int64_t* codes;  // For each row.
  Index count = 0;

 private:
  Array<std::int64_t> own_;
};

}  // namespace fastls
