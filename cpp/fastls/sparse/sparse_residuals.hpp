/// The pass of iterative refinement over a sparse X, in doubled precision.
#pragma once

#include "fastls/reduce/residuals.hpp"
#include "fastls/sparse/working_problem.hpp"

namespace fastls {

/// As the dense exact_residuals.
Residuals sparse_residuals(const WorkingProblem& problem, View coefficients, const Index* targets,
                           const double* penalty);

}  // namespace fastls
