/// The pass that a new y needs before a kept factor can solve for it.
#pragma once

#include "fastls/reduce/packer.hpp"

namespace fastls {

/// A column for each target: its products with the predictors, and then with itself, in working form.
/// A product may carry the rounding of its predictor's shift, so it is only a start for refinement.
Matrix target_products(const Packer& packer);

}  // namespace fastls
