/// Fits of one design at many penalties.
#pragma once

#include "fastls/iterative/working_set.hpp"

namespace fastls {

/// A fit for each target, then for each strength.
using Fits = Array<Array<Point>>;

/// Means over folds of their mean squared errors, and the standard errors of those means: a row for
/// each strength and a column for each target. The unit is the target's mean square in the whole design.
struct Errors {
  Matrix mean, spread;
  // Optional: each row's leave-one-out error, with a column for each target of each strength.
  Matrix of_rows;
  Matrix weighted;  // Leave-one-out's mean, with each row counted by its weight.
  /// A row's errors at some strengths, by fitting the other rows: a row for each and a column for each
  /// target.
  std::function<Matrix(Index row, const Array<Strength>&)> refit_without;
  // Fits that this does not favour, for their target or for all, may be left with an optimality of NaN.
  bool fit_best_only = false;
};

/// Thrown where a named method has no answer.
struct MethodFailed {
  Status status;
  double stable_step;
};

/// Takes the strengths in any order. `starts`, if not null, has fits whose last points are to start from.
/// If `errors` is not null, all strengths are of ridge alone, and it gets their leave-one-out errors.
Fits fit_path(const Design& design, const Options& options, const Array<Strength>& strengths,
              const Fits* starts, const Progress& progress, Errors* errors = nullptr);

/// Whether a decomposition takes less than iterating would: not so for much sparse data.
bool has_cheap_spectrum(const Design& design);

}  // namespace fastls
