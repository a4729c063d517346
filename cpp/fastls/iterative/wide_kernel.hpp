/// The n x n matrix K = X D^-1 X' of a wide design, and its decomposition Q E Q'.
///
/// Columns that would swamp K are heavy, and count in it only as typical ones do: those with no penalty, the
/// ones, and the few in far larger units than the rest. A few penalties each get a Cholesky factor instead,
/// with Q = L'^-1 and E + l2 = 1.
#pragma once

#include "fastls/iterative/ridge_spectrum.hpp"

namespace fastls {

// Eigenvalues below this share of the largest are rounding.
inline constexpr double kernel_noise = 1e-13;

/// Of the light columns alone.
struct Kernel {
  explicit Kernel(const Objective& objective);

  double unit_root;  // Penalties are measured in its square.
  Vector weights;    // Of each light column in the matrix.
  Indices heavy;
  Vector heavy_ridges;
  Matrix matrix;
};

/// Has the ones as its first heavy column if there is an intercept, and drops its matrix.
class DecomposedKernel : public Kernel {
 public:
  /// Q, and Q' times the heavy columns, then the targets.
  struct Basis {
    Matrix vectors, turned;
  };

  /// As wide_spectrum.
  DecomposedKernel(const Objective& objective, const Vector& l2, bool for_errors);

  bool has_one_basis() const { return inverted_.empty(); }
  const Basis& basis_at(double l2) const {
    return bases_[std::find(inverted_.begin(), inverted_.end(), l2) - inverted_.begin()];
  }
  /// (E + l2)^-1, which rises.
  Vector inverses_at(double l2) const;
  double curvature(double l2) const;

  Matrix ones;

 private:
  double shift_of(double l2) const { return std::min(l2 * unit_root * unit_root, 1e200); }
  bool invert_each(const Vector& l2);
  void decompose();
  void decompose_root();
  void find_rank(double noise);
  void clean_null_space() const;

  const Design& design_;
  Vector inverted_, values_;  // The penalties that each have a basis, or else E.
  Array<Basis> bases_;
  Index rank_ = design_.rows;
  double least_shift_ = 0;  // Stands in for a fainter penalty along null directions.
};

}  // namespace fastls
