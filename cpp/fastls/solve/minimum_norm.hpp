/// Of all the coefficients that fit a rank-deficient design equally well, the shortest.
#pragma once

#include "fastls/solve/basis.hpp"

namespace fastls {

/// Moves each column of `coefficients`, which is in exact form and uses only independent predictors,
/// to the least 2-norm in the user's units. The intercept does not count in the norm.
/// `relations` are the coefficients of the dependent predictors, from Basis::coefficients.
void shorten(View coefficients, const Coordinates& coordinates, const Basis& basis, const ColumnSizes& sizes,
             Matrix relations);

}  // namespace fastls
