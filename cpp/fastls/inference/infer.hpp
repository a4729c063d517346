/// The covariance that a fit's options ask for.
#pragma once

#include "fastls/inference/uncertainty.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

/// The options under which a direct solver leaves a factorisation that `infer` can use.
Options for_inference(Options options, const Dataset& data);

/// Of an unpenalised solution with its `nobs`. Factors the design again unless the solution kept a
/// factorisation that is accurate enough.
Uncertainty infer(const Solution& solution, const Dataset& data, const Census& census,
                  const CovarianceRequest& request);

}  // namespace fastls
