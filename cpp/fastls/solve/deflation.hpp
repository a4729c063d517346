/// A few huge columns, such as timestamps, make the rows of a wide matrix look parallel.
///
/// Rotating the rows gathers those columns in as many rows, which are then scaled down. The
/// equations keep their solutions, and the n x n form is well conditioned again.
#pragma once

#include <optional>

#include "fastls/solve/dual.hpp"

namespace fastls {

/// The columns whose `norms` dwarf those of the columns that can make up a rank of `rows`.
Indices find_heavy_columns(const Vector& norms, Index rows);

/// Overwrites `a`, which is the problem's matrix, and solves the equivalent problem on it. The problem
/// must have no penalty. `noise` is the norm of each column's rounding. Gives nothing if the heavy
/// columns span all the rows, or if a rank is in doubt.
std::optional<Solution> solve_by_deflation(View a, const DualProblem& problem, const Indices& heavy,
                                           const Vector& noise, const Options& options);

}  // namespace fastls
