/// The n x n form of a wide problem: w = A'a, where (A A' + l2 I) a = y.
///
/// The rows of A are summarised as the columns of a tall problem are, and w is refined in place, so
/// it stays in A's row space: that makes it the solution of least norm.
#pragma once

#include <cmath>
#include <memory>

#include "fastls/factor/svd.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

class SpareGram;

/// A is (x - mean) * scale, with n rows.
struct DualProblem {
  Table x;                       // One strided array.
  const double* mean = nullptr;  // Per column, or null.
  double scale = 1;
  Matrix y;
  double l2 = 0;
  /// Of norm 1, and orthogonal to y and to A's columns, as centring makes them. Empty if none is.
  Vector centring;
  /// The rounding in row i has a norm of precision * (|row i| + offset * |centring[i]|) + min_noise.
  double precision = 0, offset = 0, min_noise = 0;
  bool is_rounded = false;  // Whether making A rounded its entries, which spoils relations between its rows.
  bool may_use_gram = true, may_use_triangle = true, may_use_svd = true, may_whiten = true;

  /// If set, receives A's Gram, or holds it from an earlier try: a second pass can make the triangle of it.
  SpareGram* spare_gram = nullptr;

  bool is_centred() const { return !centring.empty(); }
};

struct DualSolution {
  enum class Outcome { solved, out_of_range, unsuitable } outcome;
  /// In A's units. Has no intercept, nor total norms.
  Solution solution;
};

/// What a solve found out about A, which serves for any other y.
struct DualFactors {
  Method method = Method::automatic;  // Stays so until they are found.
  bool surveyed = false;              // For the caller, who must pose A in the same units again.
  Vector squares;                     // Of A's rows.

  Matrix lower;
  Indices order;              // Of A's rows in `lower`; empty if it is their own.
  double gram_condition = 0;  // As in `refine`.

  FactoredSvd svd;  // Of R.
  Matrix whitened;  // Only of an ill-conditioned A: rows that are nearly orthonormal, and their factors.
  std::unique_ptr<DualFactors> of_whitened;
  Index rank = 0;
  double cond = 1;

  Index row_at(Index place) const { return order.empty() ? place : order[place]; }
  double whitening_factor(Index i, double l2) const { return 1 / std::sqrt(square(svd.values[i]) + l2); }
};

/// Unsuitable if the method cannot reach the answer, as when A's rank hangs on its columns' units.
/// Out of range if A has NaN or infinity, or needs another `scale`.
/// `kept`, if set, receives the factors. If it has them already they are used, and it is only read.
DualSolution solve_dual(const DualProblem& problem, const Options& options, DualFactors* kept = nullptr);

}  // namespace fastls
