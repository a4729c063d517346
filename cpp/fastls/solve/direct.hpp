/// Least squares and ridge by factorisation.
#pragma once

#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

/// Takes its penalty from `options`. The census must have rows. Throws BadValue.
/// Leaves `score` to the caller.
Solution solve_direct(const Dataset& data, const Census& census, const Options& options);

/// Ignores the penalty in `options`.
Solution solve_direct(const Dataset& data, const Census& census, const Options& options,
                      const RidgePenalty& penalty);

}  // namespace fastls
