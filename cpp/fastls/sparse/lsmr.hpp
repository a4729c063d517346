/// LSMR (Fong and Saunders): the shortest z that minimises |B z - b|, by products with B and B' alone.
#pragma once

#include "fastls/sparse/recurrence.hpp"
#include "fastls/sparse/scaled_design.hpp"

namespace fastls {

struct LsmrResult {
  Matrix z;  // For each target:
  Indices steps;
  Array<bool> converged;
  Vector residual_norms, gradient_norms;  // By the recurrence, which rounding can make too small.
  double condition = 1;                   // An estimate, from the directions that were searched.
  /// If not -1, the search was stopped because the other columns explain this one to within its noise.
  Index dependent = -1;
  bool full_rank = false;  // Whether a probe came back whole, which rules out small singular values.

  bool all_converged() const {
    return std::find(converged.begin(), converged.end(), false) == converged.end();
  }
};

/// `targets` are for the rows of X; those of the damping are 0. A `probe` is random coefficients of the
/// problem's columns, of about 1 over their norms. Its image is one more target, the last.
LsmrResult lsmr(const ScaledDesign& design, View targets, const LsmrLimits& limits, View probe = {});

}  // namespace fastls
