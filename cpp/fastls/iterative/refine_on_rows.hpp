/// Active sets by Householder QR, for supports on which a Gram loses too many digits.
#pragma once

#include "fastls/iterative/subproblem.hpp"

namespace fastls {

/// Goes on from a near optimum until only rounding is left. Keeps the start if only that has an
/// optimality within `goal` and it fits as well. Does nothing where the columns are too many to make dense.
void refine_on_rows(Subproblem& problem, double goal);

}  // namespace fastls
