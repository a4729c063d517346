/// Eigenvalues, falling, and eigenvectors of a symmetric matrix, to within a few roundings of its norm.
/// Both triangles must be given, with entries below 1e150. Uses threads.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

struct Eigensystem {
  Vector values;
  Matrix vectors;
};

/// In about 5 size^3 flops.
Eigensystem eigensystem(Matrix symmetric);

/// In 4/3 size^3 flops.
Vector eigenvalues(Matrix symmetric);

}  // namespace fastls
