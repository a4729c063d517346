/// Predictions from many fits.
#pragma once

#include "fastls/many/members.hpp"

namespace fastls {

/// C-ordered, as in Fits. A null `intercept` is 0.
struct Coefficients {
  const double *coef, *intercept;
  Index targets;
};

/// Predicts rows[i] of x by the fit numbered fits[i], into that row of `out`. Serial.
/// Returns whether all predictions are finite.
bool predict_each_row(const Table& x, Rows rows, Rows fits, Coefficients coefficients, double* out);

/// Predicts member m of x's stack by the fit numbered fits[m] or, if there are `codes`, its row i by the
/// one numbered fits[m] + codes[i] * code_step. Throws BadValue at infinity in X, and at NaN unless
/// that is dropped.
void predict_members(const Members& members, const Index* fits, const Index* codes, Index code_step,
                     Coefficients coefficients, double* out);

}  // namespace fastls
