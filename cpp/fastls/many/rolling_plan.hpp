/// What the parts of a rolling fit share: its windows, its series and its units.
#pragma once

#include "fastls/many/lane_tile.hpp"
#include "fastls/many/rolling.hpp"
#include "fastls/many/segments.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {

/// Of some of the targets, which have the same rows.
struct RollingPlan {
  RollingPlan(const Members& members, const Window& request, Index first_target, Index targets);

  /// Sets the rows [first, first + count) of a series, as far as it has them, as a lane's source.
  void aim(LaneSources& sources, int lane, Index which, Index first, Index count) const;
  /// Loads rows, checks them and scales them. Throws BadValue.
  void load(LaneTile& tile, const LaneSources& sources) const;
  Index summary_size() const;
  /// Whether the weights differ so little that summaries may be merged by reflections.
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
