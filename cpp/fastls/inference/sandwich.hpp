/// Covariances that do not assume equal and independent errors: (X'WX)^-1 M (X'WX)^-1.
#pragma once

#include "fastls/inference/uncertainty.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

/// Nothing refines a covariance, so a Gram's error of eps * cond^2 stays in it. This keeps 10 digits,
/// and 13 where the triangle costs next to nothing.
inline double max_inference_condition(const Dataset& data) { return data.rows.count < 1000 ? 30 : 500; }

/// Makes a pass over the rows for each target, and a second where a Gram proves too coarse.
Uncertainty sandwich_uncertainty(const FactoredDesign& design, const Solution& solution, const Dataset& data,
                                 const Census& census, const CovarianceRequest& request);

}  // namespace fastls
