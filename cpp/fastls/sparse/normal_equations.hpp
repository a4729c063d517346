/// Least squares and ridge through the Gram of a sparse X, by the dense factorisation and refinement.
#pragma once

#include "fastls/sparse/working_problem.hpp"

namespace fastls {

/// Has a coefficient for each feature. Gives nothing if the Gram cannot be trusted.
std::optional<Solution> solve_normal_equations(const WorkingProblem& problem, const Census& census,
                                               const Options& options);

}  // namespace fastls
