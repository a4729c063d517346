/// Predictions from a sparse X.
#pragma once

#include "fastls/sparse/sparse_matrix.hpp"

namespace fastls {

/// Writes X coef + intercept, by rows. Throws as SparseMatrix and its check_finite do.
void predict(const SparseArrays& x, View coef, const double* intercept, bool nan_allowed, double* out);

}  // namespace fastls
