/// Fits a few consecutive windows from one solved summary of the rows that they all hold.
///
/// Each window adds some rows to that core. Whitened by the core's triangle they are Z, and leave the
/// residuals e. The window's whitened coefficients then move by Z'(I + ZZ')^-1 e. Nothing is subtracted, and
/// a window takes 3 passes' worth of flops on the triangle, where a summary of its own takes about 20.
#pragma once

#include "fastls/many/summary_solver.hpp"

namespace fastls {

class NearbyWindows {
 public:
  /// The most windows that should share a core, or 0 if so few features are quicker without.
  static Index most_windows(Index features);

  /// Keeps a reference to `results`. For least squares with no `cov`, in the user's units.
  NearbyWindows(const Dataset& data, const LaneResults& results);

  /// Takes `count` rows from `first` on, after those that it has. Those beyond the tile's are absent.
  void append(const LaneTile& tile, Index first, Index count);

  /// Of the rows that it has, the first `leaving` leave one by one, while the others enter: each window has
  /// one more of those, from none on. `solver` solves the core. Returns whether it answered every window that
  /// has `min_rows`, and forgets the rows. What a window gets depends on its own rows alone, to the bit.
  bool solve(const LaneSummary& core, Index leaving, Index min_rows, SummarySolver& solver);

  /// After `solve`. One that is not trusted has only its `nobs`.
  const Lanes* record(Index window) const { return &records_[window * results_.size]; }

 private:
  Index start_of(Index window) const { return std::min(window, leaving_); }
  Index end_of(Index window) const { return leaving_ + window; }
  Lanes* row(Index i) const { return &rows_[i * step_]; }
  Lanes* record_of(Index window) const { return &records_[window * results_.size]; }

  /// Sets the windows' `nobs`, and trusts those that have enough. Returns the mask of the lanes that have
  /// any.
  Lanes count_rows(Lanes core_rows, Index min_rows);
  /// Stops trusting the windows that hold a row in the lanes of `mask`.
  void doubt_row(Index i, Lanes mask);
  void doubt_window(Index window, Lanes mask);
  /// Sets what each r2 is measured against.
  void find_totals(const LaneSummary& core, const SummarySolver& solver);
  void whiten(const LaneSummary& core, const LaneFactor& factor);
  /// Of I + ZZ'. Doubts and zeroes the rows that stand far out from the core.
  void find_products();
  /// Sets the window's multipliers (I + ZZ')^-1 e, and adds to its rss.
  void solve_window(Index window);
  void find_coefficients(const LaneSummary& core, const LaneFactor& factor, Index target);

  const LaneResults& results_;
  const bool intercept_;
  const Index features_, columns_, step_;  // A row is [x | y], and then its share in the intercept.
  const Index capacity_;
  const LaneBuffer rows_, weights_, roots_, products_, gram_, entries_, multipliers_, totals_, records_;
  Index count_ = 0, leaving_ = 0, windows_ = 0;
  Lanes declined_;
};

}  // namespace fastls
