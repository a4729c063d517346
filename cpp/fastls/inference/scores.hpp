/// Each row's share of the gradient: its residual times its independent predictors.
#pragma once

#include "fastls/inference/uncertainty.hpp"
#include "fastls/reduce/packer.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

/// In working form, with the residuals in units of their deviation. For HC2 and HC3 they are divided
/// by the root of 1 - leverage, or by all of it.
class Scores {
 public:
  static constexpr Index stripe_rows = 256;

  /// Keeps references. The packer must have the coordinates of the factorisation, and the solution
  /// must have a residual.
  Scores(const Packer& packer, const Factorization& factorization, const Solution& solution, Index target,
         CovarianceRequest::Kind kind);

  /// One thread's storage.
  struct Workspace {
    Matrix tile;
    /// Rows of leverage 1, as L^-1 a, one after another. They get scores of 0 in place of 0 / 0.
    Vector pinned;
  };
  Workspace workspace() const;

  /// Writes those of the rows from `first` on, as many as `out` has. Absent rows get zeros.
  void write(Index first, View out, Workspace& workspace) const;

  const Packer& packer() const { return packer_; }
  Index columns() const { return basis_.rank(); }
  /// A leverage within this of 1 may be 1.
  double leverage_noise() const { return leverage_noise_; }

 private:
  bool adjusts_for_leverage() const {
    return kind_ == CovarianceRequest::hc2 || kind_ == CovarianceRequest::hc3;
  }
  void divide_by_leverage(View design, View scratch, double* residuals, Vector& pinned) const;

  const Packer& packer_;
  const Basis& basis_;
  Index target_column_;
  CovarianceRequest::Kind kind_;
  Vector coefficients_;
  double reciprocal_deviation_, leverage_noise_;
};

}  // namespace fastls
