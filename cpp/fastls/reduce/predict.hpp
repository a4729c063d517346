/// Predictions from coefficients.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// Writes X coef + intercept: that of row i and target t goes to
/// out[i * coef.cols + t]. Throws BadValue at infinity in X, and at NaN unless that is allowed.
void predict(const Table& x, View coef, const double* intercept, bool nan_allowed, double* out);

}  // namespace fastls
