/// The results of many fits, written straight into the arrays that Python returns.
#pragma once

#include <atomic>

#include "fastls/solve/solution.hpp"

namespace fastls {

/// All are C-ordered, with the axes (member, target); `coef` has the columns between them.
struct Fits {
  Index features = 0, targets = 0, parameters = 0;
  double *coef, *intercept, *rss, *r2;
  Index* nobs;
  Status* status;  // Starts as `ok`.
  // Null where they do not apply.
  Index *rank, *n_iter;
  double *cond, *optimality;
  double *errors, *roots;  // As Uncertainty::write gives them.
  /// The last in the enum's order, and so the most careful, of those that ran.
  std::atomic<Method> method{Method::automatic};

  Index index(Index member, Index target) const { return member * targets + target; }
  /// The first of a target's coefficients, which are `targets` apart.
  double* coef_of(Index member, Index target) const { return coef + member * features * targets + target; }

  /// Stores the solution's target `from` as the member's `target`.
  void store(Index member, Index target, const Solution& solution, Index from = 0);
  /// NaN for every number.
  void store_failure(Index member, Index target, Status failure, Index rows);
  void note(Method ran);
};

}  // namespace fastls
