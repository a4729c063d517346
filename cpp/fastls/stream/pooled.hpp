/// Fits to all the rows that some pieces stand for, with no pass over them.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/solve/solution.hpp"
#include "fastls/stream/piece.hpp"

namespace fastls {

/// `pieces` has at least one band, the heaviest first. The result is backward stable.
Solution solve_pooled(const Pieces& pieces, bool intercept, const Options& options);

/// For the penalised solvers. Keeps a reference to `pieces`.
std::unique_ptr<Design> pooled_design(const Pieces& pieces, bool intercept);

}  // namespace fastls
