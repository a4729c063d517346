/// Cholesky that takes the best determined columns first, and stops at those that are not.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

struct Pivots {
  Indices order;  // The original place of each row.
  Index count = 0;
};

/// Pivots on the first `forced` columns in turn, then on the one that is furthest above its entry of
/// `floors`, while any is. Overwrites a lower trapezoid, in that order, by L and beside it the Gram of what
/// is left.
Pivots pivoted_cholesky(View gram, Index forced, const Vector& floors);

}  // namespace fastls
