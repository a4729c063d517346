/// LSMR (Fong and Saunders): the shortest z that minimises |B z - b|, by products with B and B' alone.
#pragma once

#include "fastls/sparse/scaled_design.hpp"

namespace fastls {

struct LsmrLimits {
  Index steps;
  bool hasty;  // Give up as soon as the rate of progress shows that the steps will not do.
  /// The backward error to reach. The default stays just above the rounding in the products, which
  /// would make the iterates drift along a null vector.
  double tolerance = 1e-13;
  bool may_ease = false;       // Whether a well-conditioned problem may stop once it has some 11 digits.
  bool watch_noise = true;     // Needs the design's rows to be the weights' roots.
  bool full_rank = false;      // Whether small singular values have been ruled out.
  double enough_residual = 0;  // A norm at which to stop anyway.
};

struct LsmrResult {
  Matrix z;  // For each target:
  Indices steps;
  Array<bool> converged;
  Vector residual_norms, gradient_norms;  // By the recurrence, which rounding can make too small.
  double condition = 1;                   // An estimate, from the directions that were searched.
  /// If not -1, the search was stopped because the other columns explain this one to within its noise.
  Index dependent = -1;

  bool all_converged() const {
    return std::find(converged.begin(), converged.end(), false) == converged.end();
  }
};

/// `targets` are for the rows of X; those of the damping are 0.
LsmrResult lsmr(const ScaledDesign& design, View targets, const LsmrLimits& limits);

}  // namespace fastls
