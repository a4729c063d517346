/// The default penalties of a path.
#pragma once

#include "fastls/iterative/objective.hpp"

namespace fastls {

/// Geometric and falling. The size is l1, or l2 where `l1_ratio` is 0.
struct Grid {
  double l1_ratio = 1, first = 0, last = infinity;
  Index count = 0;
  double faint = infinity;  // Below this size, the penalty barely moves any coefficient.

  /// Widens the grid to suit each of the design's targets too.
  void cover(const Design& design, const Options& options);
  /// Points past `count` go on in the same way.
  Strength operator[](Index point) const;
  Index points_per_decade() const;
  double size_at(Index point) const;
};

}  // namespace fastls
