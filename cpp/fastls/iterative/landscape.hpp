/// The smooth objective that gradient descent sees, in a design's units.
///
/// A position has a row for each column of X, and one for the intercept. An automatic step works on
/// centred columns, where the intercept needs no steps. A user's step works on the columns as they
/// are: each then leans on the column of ones, and has its own rate. Without an intercept, an automatic
/// step gets the gain of centring in another way: it is shortened along the columns' means.
#pragma once

#include "fastls/iterative/objective.hpp"

namespace fastls {

class Landscape {
 public:
  /// Keeps references to its arguments.
  Landscape(const Design& design, const Options& options);

  Index size() const { return design.features + 1; }
  Matrix start() const;
  /// The weighted mean of the residuals, as a multiple of the ones with norm 1.
  double level(const double* position, Index target) const;

  /// Sets the negative gradient of half the loss, and for each target its loss and optimality.
  void survey(View position, View downhill, double* losses, double* optimality) const;
  /// The same, given the slopes of the centred columns.
  void assess(View position, View downhill, double* losses, double* optimality) const;
  /// What each move adds to the downhill slopes, where the intercept takes no steps.
  void slope_changes(View moves, View out) const;
  /// Turns downhill slopes into the move that a step of 1 makes.
  void precondition(double* slopes) const {
    if (!axis_.empty()) return half_precondition(slopes), half_precondition_transposed(slopes);
    for (Index j = 0; j < size(); ++j) slopes[j] *= rates_[j];
  }
  /// `precondition` is the second after the first.
  void half_precondition(double* vector) const;
  void half_precondition_transposed(double* vector) const;
  /// Of many, padded to whole vectors. The padding becomes 0.
  void half_precondition_columns(View columns) const;
  double rate(Index j) const { return rates_[j]; }
  /// The largest eigenvalue of the preconditioned Hessian, from below.
  double steepest_curvature() const;
  /// At least as large.
  double curvature_bound() const;

  Point to_user(const double* position, Index target) const;
  /// What takes a loss to the user's mean loss.
  double loss_unit(Index target) const {
    return square(objectives_[target].unit / std::sqrt(design.total_weight));
  }

  const Design& design;

  Vector leans;  // On the ones, with 1 for the intercept. All 0 if the intercept takes no steps.
  Vector ridges, target_leans;

 private:
  /// out -= X'X vectors.
  void subtract_gram_times(View vectors, View out) const;

  void set_axis();
  void shorten_along_axis(double* vector) const;

  Array<Objective> objectives_;
  Vector rates_, roots_;  // The preconditioner's diagonal, and its roots.
  Vector axis_;           // Of norm 1, or empty.
  double shortening_ = 0;
  bool leaning_;
};

}  // namespace fastls
