/// The result of one fit, in the user's units.
#pragma once

#include <memory>

#include "fastls/core/status.hpp"
#include "fastls/reduce/census.hpp"
#include "fastls/solve/options.hpp"

namespace fastls {

struct FactoredDesign;

/// Only `status` and `nobs` are set when there are no rows, or the method found the design singular.
struct Solution {
  Status status = Status::ok;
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

  static Solution failed(Status status) {
    Solution solution;
    solution.status = status;
    return solution;
  }
};

/// Sets `rss` and `r2`. May read y again, to centre it when X has a constant column.
void score(Solution& solution, const Dataset& data, const Census& census);

}  // namespace fastls
