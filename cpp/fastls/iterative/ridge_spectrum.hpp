/// Ridge regression at many penalties from one decomposition, with exact leave-one-out errors.
#pragma once

#include "fastls/iterative/objective.hpp"

namespace fastls {

/// Sums over rows of the squared leave-one-out errors, and of their squares: a row for each penalty and
/// a column for each target. An error is in a design's units, over its row's entry of the ones.
struct ErrorSums {
  Matrix squares, fourths;
};

class RidgeSpectrum {
 public:
  virtual ~RidgeSpectrum() = default;
  /// In the design's units, with a column for each penalty.
  virtual Matrix coefficients(Index target, const Vector& l2) const = 0;
  /// `each`, unless it is empty, gets every row's error: a column for each target of each penalty.
  virtual ErrorSums leave_one_out(const Vector& l2, View each) const = 0;

  /// Below this l2, rounding shows in the coefficients along directions that X nearly lacks.
  double least_reliable = 0;

 protected:
  // The error is epsilon over the least curvature.
  static constexpr double least_curvature = 1e-8;
};

/// The smallest and the largest l2 that equal a squared singular value of the penalised columns, once
/// they are scaled to an even penalty. Zeros are left out, and leave 0 if nothing else is there.
struct Span {
  double smallest = 0, largest = 0;
};

// Any target's objective will do for these. They keep a reference to its design.

/// In the p x p form, for penalties from `least` to `max_band_ratio` times that, or for `least` alone.
std::unique_ptr<RidgeSpectrum> tall_spectrum(const Objective& objective, double least, bool alone);
Span tall_span(const Objective& objective);
// A penalty's effect is found to within epsilon times the root of this, whatever the columns' units.
inline constexpr double max_band_ratio = 1e10;

/// In the n x n form, for the penalties `l2`.
std::unique_ptr<RidgeSpectrum> wide_spectrum(const Objective& objective, const Vector& l2);
Span wide_span(const Objective& objective);

}  // namespace fastls
