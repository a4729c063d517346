/// The singular value decomposition of a square matrix.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

/// matrix = u diag(values) v', with the values falling.
struct Svd {
  Matrix u;
  Vector values;
  Matrix v;
};

/// By Eigen's JacobiSVD when small, and otherwise by the function given to `set_large_svd`.
Svd svd(View matrix);

/// `decompose` may be called from any thread.
void set_large_svd(Svd (*decompose)(View));

/// The values alone, falling, in 8/3 size^3 flops on all threads. Entries must be below 1e150.
Vector singular_values(Matrix matrix);

}  // namespace fastls
