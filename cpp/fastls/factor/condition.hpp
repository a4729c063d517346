/// The extreme singular values of a triangle, estimated in a few passes over it.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

struct Extremes {
  double smallest = 1, largest = 1;
  double condition() const { return largest / smallest; }
};

/// Of the square at the top of `lower` with row j divided by norms[j], its norm. Both estimates lie
/// inside the true range, as a rule within a factor of 2. A singular triangle has `smallest` 0.
Extremes estimate_extremes(View lower, const double* norms);

}  // namespace fastls
