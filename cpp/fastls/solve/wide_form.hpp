/// A wide fit as a plain problem, with its means, weights and penalty factors moved into A and y.
#pragma once

#include "fastls/reduce/moments.hpp"
#include "fastls/solve/dual.hpp"
#include "fastls/solve/ridge_penalty.hpp"

namespace fastls {

class WideForm {
 public:
  /// Keeps references to its arguments, and reads nothing yet.
  WideForm(const Dataset& data, const Census& census, const RidgePenalty& penalty);

  /// Whether `pose` needs X's moments even if the data is of ordinary size.
  bool needs_survey() const;

  /// Sets `problem`. Unless `surveyed`, X is not read for its moments, and is taken to be of ordinary size.
  void pose(bool surveyed);

  /// A copy of A, and `extra` columns of zeros.
  Matrix gather_features(Index extra = 0) const;

  /// After a survey: the norm of each of A's columns, and of the rounding that it may carry.
  void measure_columns(double* norms, double* noise) const;

  /// After a survey: whether no one scale keeps the squares of all A's columns in range.
  bool spans_too_far() const { return spans_too_far_; }

  /// The power of 2 by which A is X, as last posed.
  double scale() const { return scale_; }

  /// Takes a solution of `problem` to the user's units.
  Solution restore(Solution solution) const;

  DualProblem problem;
  Indices penalised, free;  // The columns with a penalty and without. Both empty if it is uniform.

 private:
  double unit(Index column) const;
  Matrix gather(const Table& table, const double* mean, const Vector& scale, Index extra = 0) const;

  const Dataset& data_;
  const Census& census_;
  const RidgePenalty& penalty_;
  Indices rows_;
  Vector roots_, target_scale_;
  Moments moments_;
  double scale_ = 1;
  bool spans_too_far_ = false;
  Matrix copy_;
};

}  // namespace fastls
