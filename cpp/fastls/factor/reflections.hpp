/// An orthogonal matrix, kept as a product of Householder reflections.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

/// Beside a matrix of norm 1: what is smaller counts as zero, and its square is still normal.
inline constexpr double negligible_entry = 0x1p-256;

/// Q = H_0 H_1 and so on, where H_k = I - v v' / divisor, and v is zero above row k + `skipped`.
class Reflections {
 public:
  Reflections() = default;
  /// The v's go into the columns of `storage`, which the caller may use until then.
  Reflections(Matrix storage, Index skipped) : vectors_(std::move(storage)), skipped_(skipped) {}

  struct Step {
    double image;   // The one entry that the reflection leaves of x.
    double factor;  // 1 / divisor, or 0 if x was negligible.
  };
  /// Adds the reflection that reduces x, a whole column, and turns that part of x into its v.
  Step add(double* x);

  /// columns <- Q columns, and Q' columns. Many columns go in blocks, on all threads.
  void apply(View columns) const { reflect(columns, false); }
  void apply_transposed(View columns) const { reflect(columns, true); }

 private:
  void reflect(View columns, bool transposed) const;

  Matrix vectors_;
  Index skipped_ = 0;
  Vector divisors_;
};

}  // namespace fastls
