/// Predictions from coefficients.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// C-ordered, with the axes (fit, column, target). A null `intercept` is 0.
struct Coefficients {
  const double *coef, *intercept;
  Index targets;
};

/// Writes X coef + intercept: that of row i and target t goes to
/// out[i * coef.cols + t]. Throws BadValue at infinity in X, and at NaN unless that is allowed.
void predict(const Table& x, View coef, const double* intercept, bool nan_allowed, double* out);

/// The same for up to some hundreds of rows, on this thread. `coef_rows` is the transpose, which for one
/// target must be contiguous. Throws nothing for a bad value in X, but returns false if there may be one.
bool predict_serially(const Table& x, Rows rows, View coef_rows, const double* intercept, double* out);

}  // namespace fastls
