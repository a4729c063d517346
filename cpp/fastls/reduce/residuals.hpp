/// One pass over the rows that measures how far some coefficients are from the optimum.
#pragma once

#include "fastls/reduce/packer.hpp"

namespace fastls {

/// For residuals r, with a column or entry for each set of coefficients.
struct Residuals {
  Matrix gradient;  // A'r, with A the predictors in working form.
  Vector squares;   // r'r, weighted.
};

/// In doubled precision, from the data as stored. Column t of `coefficients` predicts the tile column
/// targets[t], in exact form. bounds[j] is at least the weighted norm of tile column j in that form.
///
/// If `penalty` is set, the gradient is less penalty[j] times coefficient j. If `out` is set, it
/// receives the residuals; it may be the dataset's y. If `goal` is set, it is taken from the gradient before
/// that is rounded.
Residuals exact_residuals(const Packer& packer, View coefficients, const Index* targets, const double* bounds,
                          const double* penalty = nullptr, View out = {}, View goal = {});

/// In working precision and form, by matrix products: several times faster for many targets.
/// Column t predicts target t. The gradient is left empty unless `out` is set.
Residuals plain_residuals(const Packer& packer, View coefficients, View out = {});

}  // namespace fastls
