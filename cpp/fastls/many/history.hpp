/// The summaries of the whole segments that a segment's windows all hold, where windows are longer than one.
#pragma once

#include "fastls/many/lane_summary.hpp"
#include "fastls/many/rolling_plan.hpp"

namespace fastls {

/// This is a rolling window over segments: the suffix of one block of them, merged with a prefix of the next.
class History {
 public:
  /// Keeps a reference to `plan`. Reads the rows, on all threads, unless no window holds a whole earlier
  /// segment.
  explicit History(const RollingPlan& plan);

  /// The number of whole segments before its own that a window holds.
  Index span() const { return span_; }

  /// Sets each lane of `out` to those before its segment. `spare` and `scratch` are overwritten.
  void recall(const Segment* segments, const LaneSummary& out, const LaneSummary& spare,
              Lanes* scratch) const;

 private:
  void summarise_segments();
  /// Takes every gap-th of the prefixes, `counts` of them in each series, and stores their running merges,
  /// which start anew after each `together`.
  void scan(View out, const Indices& counts, Index together, Index gap, bool backward) const;
  double decay_over(Index segments) const;
  /// Between a lane's summary and a stored one. Where a lane's place is negative it is empty.
  void gather(View stored, const Index* places, const LaneSummary& out) const;
  void scatter(View stored, const Index* places, const LaneSummary& summary) const;

  const RollingPlan& plan_;
  Index span_, block_;
  /// For each series: its segments but for the last, and the place of the first of them.
  Indices counts_, firsts_;
  /// A column for each: the merge of its block of segments up to it, and from it on. Without a window,
  /// the last of a block holds all the earlier blocks too.
  Matrix prefixes_, suffixes_;
};

}  // namespace fastls
