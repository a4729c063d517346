/// The Cholesky factorisation G = L L', and solves with its lower triangle L.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

// A Gram's rounding hides pivots below this share of the diagonal, more so after large multipliers.
inline constexpr double gram_pivot_noise = 1e-11;

/// Overwrites the lower trapezoid of a Gram matrix by L, in cols^3 / 3 flops on all threads. Rows
/// below the square become their coordinates in L's basis. The upper triangle is scratch.
///
/// A column whose pivot is not above its entry of `floors` depends on those before it: its column of
/// L is zero, diagonal included. Returns how many did, giving up once that passes `max_dependent`.
Index cholesky(View gram, const double* floors, Index max_dependent = 0);

/// Takes rows * rows' from a lower trapezoid, whose upper triangle is scratch. Uses threads.
void subtract_row_products(View lower, View rows);

/// x <- L^-1 x and x <- L'^-1 x, for the square at the top of `lower`.
void solve_lower(View lower, double* x);
void solve_lower_transposed(View lower, double* x);

/// The same for each row of `rows`, which is far faster for many. Uses threads.
void solve_lower_rows(View lower, View rows);
void solve_lower_transposed_rows(View lower, View rows);

/// L'^-1, in a third of the flops of solving for the identity.
Matrix transposed_inverse(View lower);

}  // namespace fastls
