/// Least squares and ridge through a factorisation of the columns.
#pragma once

#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

// Past this, refinement no longer converges, and method="cholesky" must give up.
inline constexpr double max_cholesky_condition = 3e7;

/// A Gram gives singular values to cond * eps of the largest at worst. LAPACK's own bound grows with the
/// order.
inline double spectrum_condition_limit(Index order) { return std::max(64.0, double(order) / 4); }

inline double gram_condition_limit(const Options& options, Index order) {
  return options.with_singular_values         ? spectrum_condition_limit(order)
         : options.method == Method::cholesky ? max_cholesky_condition
                                              : options.max_gram_condition;
}

inline Dataset dataset_of(View x, View y) { return {Table::of(x), Table::of(y), {0, x.rows}, {}}; }

/// Takes the Gram where it is good enough and the triangle elsewhere, and refines. Works for any
/// shape, but a penalty or `rcond` makes it form a p x p matrix. Leaves `score` to the caller.
Solution solve_tall(const Dataset& data, const Census& census, const Options& options,
                    const RidgePenalty& penalty);

}  // namespace fastls
