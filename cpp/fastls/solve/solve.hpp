/// One regression, by whichever solver its options call for.
#pragma once

#include "fastls/solve/solution.hpp"

namespace fastls {

/// Throws BadValue, Interrupted and std::bad_alloc.
Solution solve(const Dataset& data, const Options& options);

}  // namespace fastls
