/// What the parts of a rolling fit share: its windows, its series and its units.
#pragma once

#include "fastls/many/lane_tile.hpp"
#include "fastls/many/rolling.hpp"
#include "fastls/many/segments.hpp"
#include "fastls/many/workers.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {

/// Of some of the targets, which have the same rows.
struct RollingPlan {
  RollingPlan(const Members& members, const Window& request, Index first_target, Index targets);

  /// Calls `make_worker()` on each thread, and what that returns with every vector of segments.
  template <class MakeWorker>
  void for_each_batch(const MakeWorker& make_worker) const {
    const Segments segments(lengths, step);
    // Short segments are taken several vectors at a time.
    const Index batches = ceil_div(segments.count(), lane_count), together = ceil_div(32, step);
    parallel_workers(ceil_div(batches, together), 64.0 * data.rows.count * summary_size(), [&](Index) {
      return [&, worker = make_worker()](Index task) mutable {
        for (Index batch = task * together; batch < std::min((task + 1) * together, batches); ++batch)
          worker(segments.batch<lane_count>(batch).data());
      };
    });
  }

  /// Loads `count` rows from `offset` after each segment's start, as far as its series has them. Checks
  /// them and scales them. Throws BadValue.
  void load(LaneTile& tile, const Segment* segments, Index offset, Index count) const;
  /// In the table.
  Index row_of(const Segment& segment, Index i) const {
    return series[segment.series][segment.level * step + i];
  }
  Index summary_size() const;
  /// Whether the weights differ so little that rows may be added by reflections.
  bool is_even() const;
  /// As the fit of the window that ends at this row of the table.
  void store(Fits& fits, Index row, const Solution& solution) const;
  /// Predicts, for all targets, the row after each of `count` windows of a series, from the row `first` on.
  void forecast_after(const Fits& fits, Index which, Index first, Index count, double* forecast) const;

  Dataset data;
  Window window;       // Its length is 0 also where no series is longer.
  double decay;        // Of the weights, in a row's time.
  Array<Rows> series;  // The longest first.
  Indices lengths;
  /// The rows of a segment, which are no more than a window's.
  Index step;

  Coordinates coordinates;
  bool is_scaled = false;
  double weight_spread = 1;  // As a Census has it.
  Index first_target;
};

}  // namespace fastls
