/// Several series, cut into segments of one length for the lanes to take.
#pragma once

#include <algorithm>
#include <array>

#include "fastls/core/memory.hpp"

namespace fastls {

struct Segment {
  Index series = 0, level = 0;  // It starts at level * step.
  Index count = 0;              // Of its items; a series' last may have fewer than `step`.
};

/// Numbered level by level, so that neighbours are alike, and read the same cache lines of a panel
/// that is sorted by time.
class Segments {
 public:
  /// Keeps a reference to `lengths`, which must not rise.
  Segments(const Indices& lengths, Index step) : lengths_(lengths), step_(step) {
    for (Index series = length(lengths), level = 0; series > 0; --series) {
      const Index levels = ceil_div(lengths[series - 1], step);
      if (levels == level) continue;
      runs_.push_back({count_, level, series});
      count_ += (levels - level) * series, level = levels;
    }
  }

  Index count() const { return count_; }

  /// Empty from `count` on.
  Segment operator[](Index number) const {
    if (number >= count_) return {};
    const Run& run =
        std::partition_point(runs_.begin(), runs_.end(), [=](const Run& r) { return r.first <= number; })[-1];
    const Index series = (number - run.first) % run.series,
                level = run.level + (number - run.first) / run.series;
    return {series, level, std::min(step_, lengths_[series] - level * step_)};
  }

  /// Those of a vector's lanes.
  template <int Width>
  std::array<Segment, Width> batch(Index number) const {
    std::array<Segment, Width> segments;
    for (int lane = 0; lane < Width; ++lane) segments[lane] = (*this)[number * Width + lane];
    return segments;
  }

 private:
  /// Levels that the same number of series reach.
  struct Run {
    Index first, level, series;
  };

  const Indices& lengths_;
  Index step_, count_ = 0;
  Array<Run> runs_;
};

}  // namespace fastls
