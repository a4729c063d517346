/// Predictions from a sparse X.
#pragma once

#include "fastls/sparse/sparse_arrays.hpp"

namespace fastls {

/// Writes X coef + intercept, by rows. `coef` has a column for each feature, with no gaps between them.
/// Throws as SparseMatrix and its check_finite do.
void predict(const SparseArrays& x, View coef, const double* intercept, bool nan_allowed, double* out);

}  // namespace fastls
