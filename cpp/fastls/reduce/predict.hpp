/// Predictions from coefficients.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// Writes X coef + intercept for the given rows: that of row i and target t goes to
/// out[i * coef.cols + t]. Throws BadValue at infinity in X, and at NaN unless that is allowed.
void predict(const Table& x, Rows rows, View coef, const double* intercept, bool nan_allowed, double* out);

}  // namespace fastls
