/// Iterative refinement against the data: w += (R'R)^-1 X'(y - Xw), in doubled precision.
#pragma once

#include <functional>

#include "fastls/reduce/residuals.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

// Past this, a refinement step brings in more error than it removes.
inline constexpr double max_refined_condition = 1e14;

/// The most targets, with dependent predictors, for which refining costs less than a second factorisation.
inline Index max_refined(Index predictors) { return std::max<Index>(4, predictors / 8); }

/// Takes `estimates` to the exact solution of the data as stored, as a rule in one pass. Those of the
/// dependent predictors are refined, and their dependence checked, only if `from_gram` and they are given.
/// Returns false if the corrections stopped shrinking or the check failed. A triangle that was made from the
/// Grams of better-conditioned blocks has their `gram_condition`.
bool refine(const Packer& packer, const Factorization& factorization, Estimates& estimates, bool from_gram,
            double gram_condition = 0);

/// What exact_residuals does, for rows that no packer reads.
using ResidualPass = std::function<Residuals(View coefficients, const Index* targets, const double* bounds,
                                             const double* penalty)>;
bool refine(const Coordinates& coordinates, const ResidualPass& find_residuals,
            const Factorization& factorization, Estimates& estimates, bool from_gram,
            double gram_condition = 0);

}  // namespace fastls
