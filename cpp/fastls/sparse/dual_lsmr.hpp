/// Least squares and ridge on a wide X, by LSMR on vectors as short as its columns.
///
/// Both seek the shortest (w, s) with X w + b + sqrt(l2 / weights) s = y. Every iterate w is X' times a
/// short vector, which stands in for it. The equations can be met, so each is scaled to a norm of 1.
#pragma once

#include <optional>

#include "fastls/solve/solution.hpp"
#include "fastls/sparse/compressed.hpp"

namespace fastls {

/// Gives nothing unless the answer is shown to be optimal within `steps`. That leaves designs that are
/// ill-conditioned, of extreme size or not finite to the solvers that can scale and shift columns.
std::optional<Solution> solve_by_dual_lsmr(Compressed columns, const Dataset& data, const Census& census,
                                           const Options& options, Index steps);

}  // namespace fastls
