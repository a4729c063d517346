/// A sparse X as the penalised solvers see it.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/sparse/sparse_matrix.hpp"

namespace fastls {

/// `data` has everything but X, and both must outlive the result. A design with weights or fewer
/// rows holds a copy of its entries. `least_l1` only helps to judge whether a Gram would pay. Throws
/// BadValue.
DesignOfRows sparse_designs(const SparseMatrix& x, const Dataset& data, double least_l1 = 0);

}  // namespace fastls
