/// Designs that are known by a summary of their rows.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/reduce/summary.hpp"

namespace fastls {

/// Of a triangle alone, which it copies. `total_weight` is scaled. If the triangle has the column of
/// ones, the model need not have an `intercept`. If not, the design knows no means or deviations, so
/// it cannot be standardised and its r2 is never centred.
std::unique_ptr<Design> summary_design(const Coordinates& coordinates, const Triangle& triangle, Index nobs,
                                       double total_weight, bool intercept);

}  // namespace fastls
