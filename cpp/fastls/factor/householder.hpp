/// Householder QR that takes rows as they come, and never forms Q.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

/// Folds rows into a triangle: R <- qr([R; tile]).R, in 2 rows cols^2 flops, on all threads when wide.
///
/// `lower` is R', with a row for each column of `tile`. Rows below its square belong to targets,
/// which are reflected but not reduced: what is left of them in `tile` is residual. The rest of
/// `tile` is destroyed. Columns must have sizes between about 1e-100 and 1e100, or be zero.
void absorb(View lower, View tile);

}  // namespace fastls
