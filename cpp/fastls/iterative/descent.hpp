/// Gradient descent on the objective over the total weight, for all targets at once.
#pragma once

#include "fastls/solve/solution.hpp"

namespace fastls {

/// Sets every field. The census must have rows. A step that diverges gives a failed solution with a
/// `stable_step`. Throws BadValue.
Solution solve_by_descent(const Dataset& data, const Census& census, const Options& options);

}  // namespace fastls
