/// Ridge regression at many penalties from one decomposition, with exact leave-one-out errors.
#pragma once

#include "fastls/iterative/objective.hpp"

namespace fastls {

/// Over rows, of the squared leave-one-out errors, of their squares, and of the first times the rows' shares
/// of the weight. An error is in a design's units, over its row's entry of the ones.
struct ErrorSums {
  double squares = 0, fourths = 0, weighted = 0;

  /// Turns some rows' residuals into errors, which are their products with `factors`.
  void add(double* residuals, const double* factors, const double* ones, Index count);
  void operator+=(const ErrorSums& other) {
    squares += other.squares, fourths += other.fourths, weighted += other.weighted;
  }
};

struct LeaveOneOut {
  Array<ErrorSums> sums;  // For each target of each penalty.
  /// Pairs of a row and a penalty's place, where rounding swamps the error. They are left out of the sums.
  Array<std::pair<Index, Index>> doubtful;
};

struct RidgeFit {
  Index point, target;
  double l2;
};

class RidgeSpectrum {
 public:
  virtual ~RidgeSpectrum() = default;
  /// In the design's units, with a column for each fit.
  virtual Matrix coefficients(const Array<RidgeFit>& fits) const = 0;
  /// `kept`, unless it is empty, tells for each target of each penalty where to write every row's error.
  virtual LeaveOneOut leave_one_out(const Vector& l2, const Array<double*>& kept) const = 0;
  /// The least curvature of the objective, in scaled columns. Coefficients are good to epsilon over this.
  virtual double curvature(double l2) const = 0;

  // Below this, `solve` must find the coefficients. Above the other, it would hardly find better ones.
  static constexpr double least_curvature = 1e-8, sure_curvature = 1e-6;
};

/// The smallest and the largest l2 that equal a squared singular value of the penalised columns, once
/// they are scaled to an even penalty. Zeros are left out, and leave 0 if nothing else is there.
struct Span {
  double smallest = 0, largest = 0;
};

/// As many flops of matrix products as take the time of a decomposition.
inline double spectrum_flops(double order) { return (7 * order + 2500) * square(order); }

// Any target's objective will do for these. They keep a reference to its design.

/// In the p x p form, for penalties from `least` to `most`, which is within `max_band_ratio` times that.
std::unique_ptr<RidgeSpectrum> tall_spectrum(const Objective& objective, double least, double most);
// A penalty's effect is found to within epsilon times the root of this, whatever the columns' units.
inline constexpr double max_band_ratio = 1e10;

/// In the n x n form, for the penalties `l2`, which fall. Errors, unlike fits, cannot be checked afterwards.
std::unique_ptr<RidgeSpectrum> wide_spectrum(const Objective& objective, const Vector& l2, bool for_errors);
Span wide_span(const Objective& objective);

}  // namespace fastls
