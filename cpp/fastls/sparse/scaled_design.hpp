/// The matrix on which LSMR works: diag(rows) (X - mean) diag(columns), with diag(damping) below it.
#pragma once

#include "fastls/sparse/fused_pass.hpp"
#include "fastls/sparse/working_problem.hpp"

namespace fastls {

struct ScaledDesign {
  const WorkingProblem& problem;
  Vector rows;     // Empty: all ones.
  Vector columns;  // A factor of 0 leaves its column out.
  Vector damping;  // Empty if there is none.

  const double* means() const { return problem.mean.data() + problem.feature_column(0); }

  /// It applies the means and row factors, but neither the column factors nor the damping.
  FusedPass pass(Index vectors, View u) const {
    return {problem.grouped_rows(), rows, problem.coordinates.intercept ? means() : nullptr, vectors, u};
  }
  /// The product with z, less `targets` if those are given. Ignores the damping.
  Matrix times(View z, View targets = {}) const;
  /// Turns coefficients of these columns into those of the problem's.
  void unscale(View z) const;
};

/// How well coefficients fit, for each target.
struct Misfit {
  Vector squares;     // Of the residuals, without the penalty.
  Vector optimality;  // As in Solution.
};

/// `w` is not scaled by column. The design's rows must be the weights' roots, and `targets` have them too.
Misfit measure_misfit(const ScaledDesign& design, View w, View targets);

}  // namespace fastls
