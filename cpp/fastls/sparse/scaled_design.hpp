/// The matrix on which LSMR works: diag(rows) (X - mean) diag(columns), with diag(damping) below it.
#pragma once

#include <array>

#include "fastls/sparse/working_problem.hpp"

namespace fastls {

/// Up to this many vectors lie side by side, entry by entry, and share the reading of X.
inline constexpr Index max_bundle = 8;

/// A number for each vector of a bundle.
using PerVector = std::array<double, max_bundle>;

struct ScaledDesign {
  const WorkingProblem& problem;
  Vector rows;               // Empty: all ones.
  Vector columns;            // A factor of 0 leaves its column out.
  Vector damping;            // Empty if there is none.
  Compressed x = problem.x;  // Or its first rows.

  const double* means() const { return problem.mean.data() + problem.feature_column(0); }

  /// The product with z, less `targets` if those are given. Ignores the damping.
  Matrix times(View z, View targets = {}) const;
  /// Turns coefficients of these columns into those of the problem's.
  void unscale(View z) const;
};

/// Both products of a step of the bidiagonalisation, for a bundle of vectors, in one pass over X.
/// It applies the design's means and row factors, but neither its column factors nor its damping.
class FusedPass {
 public:
  /// w starts at 0, and so does u if it is not given.
  FusedPass(const ScaledDesign& design, Index vectors, View u);

  void get_u(View u) const;
  /// Sets `count` entries of vector t of w, and returns their product with the means.
  double set_w(Index t, Index first, Index count, const double* values);

  /// u <- diag(rows) (X w - offset) + keep u. Returns u'u.
  PerVector run(const PerVector& offset, const PerVector& keep);

  /// Writes the products of each u with the columns from `first` on, as many as `out` has rows.
  /// A column may be asked for once after each run.
  void get_products(Index first, View out);

 private:
  template <int Width>
  void run_rows(Index run, const PerVector& offset, const PerVector& keep);

  const ScaledDesign& design_;
  const Index width_;
  const LineRuns runs_;
  const Matrix u_, w_;     // One column, with the bundle's entries side by side.
  const Matrix products_;  // Such a column for each run.
  Array<PerVector> sums_, squares_;
};

/// How well coefficients fit, for each target.
struct Misfit {
  Vector squares;     // Of the residuals, without the penalty.
  Vector optimality;  // As in Solution.
};

/// `w` is not scaled by column. The design's rows must be the weights' roots, and `targets` have them too.
Misfit measure_misfit(const ScaledDesign& design, View w, View targets);

}  // namespace fastls
