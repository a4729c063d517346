/// One regression on a sparse X, by whichever solver is cheapest for it.
#pragma once

#include "fastls/solve/solution.hpp"
#include "fastls/sparse/sparse_matrix.hpp"

namespace fastls {

/// `data` has everything but X. Throws BadValue, Interrupted and std::bad_alloc.
Solution solve_sparse(const SparseMatrix& x, const Dataset& data, const Options& options);

}  // namespace fastls
