/// The SVD of a diagonal matrix in which the row of a zero is replaced by z (Gu and Eisenstat).
/// Its values are the roots s of 1 + sum z_j^2 / (d_j^2 - s^2), one above each d_j.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

class Secular {
 public:
  /// Entries are at most about 1. The d's, in any order, must be a rounding or more apart, and no z
  /// smaller than that. `rising` holds the d's sorted.
  Secular(const Vector& d, const Vector& z, const Vector& rising);

  double value(Index i) const;
  /// Writes the i-th right singular vector, and the left one unless `u` is null, to columns of a Matrix.
  void vectors(Index i, double* u, double* v) const;

 private:
  void find_roots(Index first);
  void refit_z(Index first);

  const Vector &d_, &z_, &rising_;
  // A root's square is that of the nearest d plus an offset, so its distance to each d keeps all its digits.
  Matrix found_;
  double *origins_ = found_.column(0), *offsets_ = found_.column(1);
  // The z for which the computed roots are exact: that is what makes the vectors orthogonal.
  double* refitted_ = found_.column(2);
};

}  // namespace fastls
