/// Designs that are known by a summary of their rows.
#pragma once

#include "fastls/iterative/correlations.hpp"

namespace fastls {

struct PlacedTriangle {
  Coordinates coordinates;
  Triangle triangle;
};

/// `factor` gives a triangle of the same rows. It is called once at most, and only if rounding in the
/// correlations would show: on an ill-conditioned support, or a nearly perfect fit.
std::unique_ptr<Design> summary_design(const Correlations& correlations, bool intercept,
                                       std::function<PlacedTriangle()> factor);

/// Of a triangle alone, which it copies. `total_weight` is scaled. If the triangle has the column of
/// ones, the model need not have an `intercept`. If not, the design knows no means or deviations, so
/// it cannot be standardised and its r2 is never centred.
std::unique_ptr<Design> summary_design(const Coordinates& coordinates, const Triangle& triangle, Index nobs,
                                       double total_weight, bool intercept);

}  // namespace fastls
