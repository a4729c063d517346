/// Least squares and ridge from a summary in each lane. It is backward stable at any condition.
#pragma once

#include "fastls/many/lane_null_space.hpp"
#include "fastls/many/lane_results.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {

// Below this, no sum of squares overflows.
inline constexpr double max_summary_squares = 1e250;

/// Those of summaries: with the ones, whether or not there is an intercept, and with scales of 1.
Coordinates summary_coordinates(const Dataset& data, Index targets);

class SummarySolver {
 public:
  /// Keeps references to `options` and `results`. `weight_spread` is at least the ratio of the heaviest row
  /// to the lightest. Takes no `standardize`.
  SummarySolver(const Dataset& data, const Coordinates& coordinates, double weight_spread,
                const Options& options, const LaneResults& results);

  /// Takes the values of X to have no rounding in them, so that only its own limits the rank.
  void trust_values() { std::fill(precisions_.begin(), precisions_.end(), 0); }

  /// Fills a record. Of the `wanted` lanes, those are trusted whose rank and range are beyond doubt.
  void solve(const LaneSummary& summary, Lanes wanted, Lanes* record);

  /// Of the last summary: the triangle of its rows as they are fitted, with no penalty, and a column's
  /// squares.
  LaneTriangle plain_triangle() const { return plain_; }
  Lanes centred_squares(Index column) const { return centred_[column]; }
  /// Whether a lane of the last summary stands for its rows, so that `solve_carefully` can take it.
  bool is_faithful(int lane) const { return !stiff_ && lane_of(in_range_, lane) != 0; }
  /// The mask of the lanes of the last summary in which a column was found to depend on others.
  Lanes has_dependents() const { return has_dependents_; }
  /// That of the lanes in which a column varies, but by little more than the rounding of its mean.
  Lanes has_still_column(const LaneSummary& summary) const;
  /// That of the lanes in which the others leave less than 1 / `condition` of some centred column.
  Lanes has_faint_pivot(const LaneSummary& summary, double condition) const;
  /// Decides the rank as `solve` does, and gives the answer of least norm.
  Solution solve_carefully(const LaneSummary& summary, int lane) const;

 private:
  /// Sets the centred squares of all columns, and returns the mask of the lanes where they are in range.
  Lanes find_squares(const LaneSummary& summary);
  /// A column's squares, centred only if there is an intercept.
  Lanes squares_of(const LaneSummary& summary, Index column) const;
  /// The triangle of the rows as they are fitted, and that with the penalty's rows.
  LaneTriangle uncentre(const LaneSummary& summary) const;
  LaneTriangle penalise(const LaneTriangle& plain) const;
  /// Sets the measures' squares. Returns whether a column of a wanted lane plainly depends on others.
  bool note_columns(const LaneSummary& summary, const LaneTriangle& factor, Lanes wanted);
  Lanes residual_squares(const LaneTriangle& plain, const Lanes* coef, Index column) const;
  void unscale(Lanes* record) const;

  const Coordinates coordinates_;
  const Options& options_;
  const LaneResults& results_;
  const bool intercept_, stiff_, may_underflow_, scaled_, may_shorten_;
  const Index features_, columns_;
  Vector precisions_;
  const Vector penalties_;
  const LaneBuffer centred_, uncentred_, adjusted_, scratch_;
  const LaneColumns measures_;
  const LaneNullSpace null_space_;
  LaneTriangle plain_;
  Lanes in_range_, has_dependents_;
};

}  // namespace fastls
