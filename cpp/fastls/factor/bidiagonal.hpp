/// Upper bidiagonal matrices of norm at most 1, through which larger ones are decomposed.
#pragma once

#include "fastls/factor/reflections.hpp"

namespace fastls {

struct Bidiagonal {
  Vector diagonal, above;  // Of one length: `above` ends in 0.
};

/// matrix = u diag(values) v', with the values falling.
struct Svd {
  Matrix u;
  Vector values;
  Matrix v;
};

/// By bisection, which gives even the small ones all their digits. They fall.
Vector singular_values(const Bidiagonal& matrix);

/// By divide and conquer, to within a few roundings of the largest value. `u` is empty unless `with_u`.
Svd svd(const Bidiagonal& matrix, bool with_u);

/// A square matrix, as scale * left * middle * right'.
struct Bidiagonalised {
  Bidiagonalised() = default;
  /// In 8/3 size^3 flops on all threads. Entries must be below 1e150.
  explicit Bidiagonalised(Matrix matrix);

  double scale = 1;
  Reflections left, right;
  Bidiagonal middle;
};

/// Divides a square matrix by the power of 2, returned, that brings its norm just below 1. Clears its
/// padding.
double normalise(Matrix& matrix);

}  // namespace fastls
