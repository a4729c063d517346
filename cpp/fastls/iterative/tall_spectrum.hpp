/// With L L' = X'X + D at the least penalty, and D^1/2 L'^-1 = U S W', the basis V = L'^-1 W makes both
/// terms diagonal: (X'X + ratio D)^-1 = V (1 + (ratio - 1) S^2)^-1 V'. S is at most 1 in any units, and 0
/// along what is not penalised.
#pragma once

#include "fastls/iterative/ridge_spectrum.hpp"

namespace fastls {

class TallSpectrum final : public RidgeSpectrum {
 public:
  /// One penalty needs only L. Lone rows need the small values of S to many digits.
  enum class Form { alone, band, exact };

  /// L comes from a QR of the rows unless Cholesky's pivots are above `least_pivot`.
  TallSpectrum(const Objective& objective, double least, double most, Form form, double least_pivot);

  Matrix coefficients(const Array<RidgeFit>& fits) const override;
  double curvature(double l2) const override;
  LeaveOneOut leave_one_out(const Vector& l2, const Array<double*>& kept) const override;

 private:
  /// A row that least squares fits exactly whatever its target, as the only one of its category is. At a
  /// faint penalty, its residual and 1 less its leverage both drown in rounding.
  struct LoneRow {
    Index row, point;
    Vector shares;  // Their product with V'X'y is the ratio of the two.
  };

  Matrix by_cholesky(const Vector& roots, double least_pivot) const;
  Matrix by_pivoted_qr(const Vector& roots);
  void decompose(const Vector& roots, double ratio);
  /// L'^-1 times the columns, with its rows in the design's order. Unless `solved`, it is still to be
  /// applied.
  Matrix in_columns(View columns, bool solved = false) const;
  /// Divides by 1 + (ratio - 1) S^2.
  void filter(double l2, double* values) const;

  void find_slack(View slack, View turned, const double* ones, View shrinkage) const;
  double least_slack(bool by_gram) const;
  Indices add_if_lone(Array<LoneRow>& found, Index i, View slack, View turned, View observed, double one,
                      const Vector& l2) const;

  const Objective& objective_;
  const Design& design_;
  double least_, curvature_;
  Form form_;
  bool by_gram_;
  Indices order_;  // Of L's rows.
  Vector shares_;  // S^2: the penalty's share of the curvature.
  Matrix lower_;
  Matrix basis_, targets_;  // V unless the penalty is alone, and V'X'Y.
};

}  // namespace fastls
