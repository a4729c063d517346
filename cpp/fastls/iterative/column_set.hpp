/// The working set: which columns a subproblem has, and in which form it is solved.
#pragma once

#include "fastls/iterative/subproblem.hpp"

namespace fastls {

/// The columns outside the set that violate the KKT conditions.
struct Outsiders {
  Index count = 0;
  double violation = 0;
};

class ColumnSet {
 public:
  /// A set for a `single` strength can take longer strides than one that follows a path.
  ColumnSet(const Objective& objective, bool single);

  /// Is replaced when the set outgrows its Gram, and by `change_form`.
  Subproblem& problem() const { return *problem_; }
  /// Moves on to the subproblem's successor. Returns whether it has one.
  bool change_form();
  /// Whether the subproblem has given up, and waits for the next choice.
  bool is_shrinking() const { return shrinking_; }
  /// Whether it is on a Gram because other methods crawled. Sweeps would then only swell the support again.
  bool is_rescued() const { return sweeps_failed_ && !outgrown_; }
  /// Takes all columns of a wide design, in the dual form, if their thresholds are so faint that rounding
  /// would hide which of them should enter. Returns whether it did.
  bool widen(Objective::Level level);
  void set_penalties(Objective::Level level);
  /// Gives the subproblem these coefficients, whose support must be in the set.
  void spread(const Sparse& u);

  /// Notes how promising each column is, from the `products` of all of them with a residual.
  Outsiders survey(Objective::Level level, const double* products);
  void forget_promises();
  /// Keeps every column that is `used`, and fills up with the most promising since the last choice.
  void choose(const Array<const Sparse*>& used, Objective::Level level);
  /// The columns outside that could violate if their products were off by `drift`. Stops past `limit`.
  Indices doubtful(Objective::Level level, const double* products, double drift, Index limit) const;

  /// Whether nearly all these columns have a ridge of at least `least`.
  bool has_ridges(Subset set, Objective::Level level, double least) const;
  /// How many columns were in use at the last choice.
  Index support() const { return support_; }
  /// A set that is nearly all in use shows a dense answer.
  bool is_crowded(Index support) const { return single_ && 8 * support > 7 * problem_->size(); }
  /// The few columns left would each time cost several passes over tall data to find and admit.
  bool is_nearly_all(Index size) const;

 private:
  /// Of the columns that are not yet wanted.
  Indices most_promising(Index room, bool only_violators_count) const;
  bool outgrows_gram(const Indices& wanted, bool all_free, Objective::Level level) const;
  void start_anew(std::unique_ptr<Subproblem> empty);
  void admit(const Indices& wanted, Index capacity);

  const Objective& objective_;
  const Design& design_;
  const bool single_;
  std::unique_ptr<Subproblem> problem_;
  Indices place_;             // Of each column in the set, or -1.
  Vector promise_;            // Each column's largest gain since the last choice. Infinite once it is wanted.
  Array<Indices> promising_;  // The columns that have a promise, by the task that surveys them.
  Index support_ = 0;
  bool outgrown_ = false, sweeps_failed_ = false, widened_ = false, shrinking_ = false;
};

}  // namespace fastls
