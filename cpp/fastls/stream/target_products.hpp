/// The pass that a new y needs before a kept factor can solve for it.
#pragma once

#include "fastls/core/double_double.hpp"
#include "fastls/reduce/packer.hpp"

namespace fastls {

/// A column for each target: its products with the predictors, and then with itself, in working form.
/// A product may carry the rounding of its predictor's shift, so it is only a start for refinement.
Matrix target_products(const Packer& packer);

/// One target's products with each predictor and with itself, in exact form and doubled precision.
using ExactProducts = Array<Doubled<double>>;

/// The same, but the features' products are left 0 and go to `exact`. Needs one target, no weights, and rows
/// that are read in place. bounds[j] is at least the norm of predictor j.
Matrix target_products(const Packer& packer, const Vector& bounds, ExactProducts& exact);

}  // namespace fastls
