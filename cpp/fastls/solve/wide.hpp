/// Least squares and ridge with more parameters than rows, without a p x p matrix.
#pragma once

#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

struct DualFactors;

/// Reads a plain array in place. Weights, absent rows, separate columns and uneven penalties cost
/// one copy of X. Leaves `score` to the caller. `kept` is as in solve_dual.
Solution solve_wide(const Dataset& data, const Census& census, const Options& options,
                    const RidgePenalty& penalty, DualFactors* kept = nullptr);

}  // namespace fastls
