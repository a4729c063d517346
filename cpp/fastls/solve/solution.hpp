/// The result of one fit, in the user's units.
#pragma once

#include <memory>

#include "fastls/core/status.hpp"
#include "fastls/reduce/census.hpp"
#include "fastls/solve/options.hpp"

namespace fastls {

struct FactoredDesign;

/// Only `status` and `nobs` are set when there are no rows, or the method found the design singular.
/// A descent that diverged has no answer either: it is `not_converged`, and sets `stable_step`.
struct Solution {
  Status status = Status::ok;  // The worst of the targets'.
  Method method = Method::automatic;
  Index nobs = 0;
  Matrix coef;  // A column per target.
  Vector intercept;
  // Norms and not their squares, which may overflow. Weights are scaled as in the census.
  Vector residual_norm;
  Vector total_norm;  // Of y, centred if there is an intercept.
  Vector rss, r2;     // Set from those by `score`.
  Index rank = -1;    // -1 where neither this nor `cond` applies.
  double cond = not_a_number;
  Vector singular_values;
  /// With `keep_factorization`, where solve_tall ran and did not truncate.
  std::shared_ptr<const FactoredDesign> factored;
  Uncertainty uncertainty;  // With `cov`.

  // Of iterative methods only, for each target.
  Vector optimality;
  Indices n_iter;
  Array<Status> statuses;
  Matrix history;  // A column each. One that ended early repeats its last value.
  double stable_step = 0;

  bool has_answer() const {
    return status == Status::ok || (status == Status::not_converged && !statuses.empty());
  }
  Status status_of(Index target) const { return statuses.empty() ? status : statuses[target]; }
  Index iterations_of(Index target) const { return n_iter.empty() ? 0 : n_iter[target]; }

  static Solution failed(Status status) {
    Solution solution;
    solution.status = status;
    return solution;
  }
};

/// Sets `rss` and `r2`. May read y again, to centre it when X has a constant column.
void score(Solution& solution, const Dataset& data, const Census& census);

/// `total_norm` is what r2 is measured against, and `own_norm` the target's as it was fitted.
double r2_of(double residual_norm, double total_norm, double own_norm);

/// `score` without the data: `total_norm` is what each target's r2 is measured against.
void score(Solution& solution, const Vector& total_norm, double weight_scale);

}  // namespace fastls
