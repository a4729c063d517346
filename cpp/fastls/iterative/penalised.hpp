/// The lasso, the elastic net and bounds, on any design.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

/// By ADMM if the options name it, and otherwise by active sets. Sets every field, `nobs`, `rss` and
/// `r2` included. Stopping short is a status.
Solution solve_penalised(const Design& design, const Options& options);

}  // namespace fastls
