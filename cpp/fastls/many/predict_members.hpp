/// Predictions from many fits.
#pragma once

#include "fastls/many/members.hpp"
#include "fastls/reduce/predict.hpp"

namespace fastls {

/// Predicts rows[i] of x by the fit numbered fits[i], into that row of `out`. Serial.
void predict_each_row(const Table& x, Rows rows, Rows fits, Coefficients coefficients, double* out);

/// Predicts each member of x's stack by the fit whose number is its place in y. Row i takes the fit that is
/// codes[i] * code_step after that one. Throws BadValue at infinity in X, and at NaN unless that is dropped.
/// With `as_squares`, a row's only result is the sum of the squares of its targets'.
void predict_members(const Members& members, Rows codes, Index code_step, Coefficients coefficients,
                     bool as_squares, double* out);

}  // namespace fastls
