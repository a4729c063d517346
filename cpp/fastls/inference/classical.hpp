/// The covariance sigma^2 (X'WX)^-1, from a factorisation alone.
#pragma once

#include "fastls/inference/uncertainty.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

/// Reads `nobs` and `residual_norm` of the solution. The factorisation must have no penalty. The
/// result is good to eps * cond from a triangle, and to eps * cond^2 from a Gram.
///
/// A standard error is NaN if the design does not identify its parameter, or leaves no residual.
Uncertainty classical_uncertainty(const Coordinates& coordinates, const Factorization& factorization,
                                  const Solution& solution);

/// All NaN.
Uncertainty unknown_uncertainty(Index parameters, Index targets);

/// The condition of the independent predictors as they were factored: shifted, but not centred.
double working_condition(const Factorization& factorization);

/// Without overflow or underflow.
Vector row_norms(View matrix);

}  // namespace fastls
