/// Fits again, from their rows, the windows that a lane's summary cannot stand for.
///
/// One triangle in one unit loses rows that are far lighter or smaller than the others. A window that holds
/// all the rows so far is refitted from pieces that keep those apart, at a cost that does not grow with it.
#pragma once

#include "fastls/many/rolling_plan.hpp"

namespace fastls {

/// Where faded rows make the condition higher than this, one summary leaves under 7 digits.
inline constexpr double max_faded_condition = 2e4;

class Refits {
 public:
  /// Keeps references to its arguments.
  Refits(const RollingPlan& plan, const Options& options, Fits& fits)
      : plan_(plan), options_(options), fits_(fits), marks_(plan.data.rows.count) {}

  /// The window that ends at this row of the table has no answer yet, but for its `nobs`.
  void demand(Index row) { mark(row, Mark::demanded); }
  /// It is singular or ill-conditioned, which may be so only in the rows that have not faded.
  void suspect(Index row) { mark(row, Mark::suspected); }

  /// Its answer takes the values for exact, and stands if earlier windows had its rank without that.
  void presume(Index row) { mark(row, Mark::presumed); }

  /// Stores their fits and, unless `forecast` is null, what those predict for the next row.
  void run(double* forecast) const;

 private:
  enum class Mark : std::uint8_t { none, suspected, presumed, demanded };
  struct End {
    Index series, row;
  };

  void mark(Index row, Mark kind) {
    marks_[row] = kind;
    if (!any_) any_ = true;
  }
  /// Series by series, in rising order.
  /// Whether the rows that tell some columns apart are fading, since those have long kept a relation.
  bool is_fading(Index series, Index end) const;
  Array<End> choose() const;

  const RollingPlan& plan_;
  const Options& options_;
  Fits& fits_;
  Array<Mark> marks_;
  std::atomic<bool> any_{false};
};

}  // namespace fastls
