/// Least squares and ridge by LSMR, with the answer of least norm in the user's units.
///
/// Columns scaled to one norm converge fastest, but give the answer that is shortest in their own
/// units. So random probes look for null vectors, and whatever they find is projected out.
#pragma once

#include "fastls/sparse/lsmr.hpp"

namespace fastls {

/// Whether the columns are of about one size, in the user's units.
bool has_even_columns(const WorkingProblem& problem);

/// Whether one run of LSMR on the unscaled columns is likely to do.
bool suits_user_units(const WorkingProblem& problem);

/// Has a coefficient for each feature, and LSMR's estimate for `cond`. Stopping short is a status.
Solution solve_by_lsmr(const WorkingProblem& problem, const LsmrLimits& limits, double tol);

}  // namespace fastls
