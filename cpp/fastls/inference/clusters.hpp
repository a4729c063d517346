/// The clusters that have rows in one problem.
#pragma once

#include <algorithm>

#include "fastls/core/table.hpp"
#include "fastls/inference/uncertainty.hpp"

namespace fastls {

struct Clusters {
  /// `is_present` takes a position in `rows`.
  template <class Test>
  Clusters(const CovarianceRequest& request, Rows rows, const Test& is_present) : codes(rows.count) {
    for (Index i = 0; i < rows.count; ++i) codes[i] = request.clusters[rows[i]];
    Index labels = request.cluster_count;
    if (labels > 16 * rows.count) {
      // One group among many must not take time for the clusters of all the others.
      Indices sorted = codes;
      std::sort(sorted.begin(), sorted.end());
      for (Index& code : codes) code = std::lower_bound(sorted.begin(), sorted.end(), code) - sorted.begin();
      labels = rows.count;
    }
    Indices places(labels, -1);
    for (Index i = 0; i < rows.count; ++i) {
      Index& place = places[codes[i]];
      if (place < 0 && is_present(i)) place = count++;
      codes[i] = std::max<Index>(place, 0);
    }
  }

  Indices codes;  // For each row, counted in order of appearance. An absent row has an earlier one's, or 0.
  Index count = 0;
};

}  // namespace fastls
