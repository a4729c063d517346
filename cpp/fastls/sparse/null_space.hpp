/// The null space of a sparse design, by random probes: the null part of a vector is what LSMR cannot
/// recover of it from its image.
#pragma once

#include <random>

#include "fastls/sparse/lsmr.hpp"

namespace fastls {

class PivotedQr;

class NullSpace {
 public:
  /// `design` has the weights' roots, and a norm of 1 in each of the `features`. Both must outlive this.
  NullSpace(const ScaledDesign& design, const Indices& features, const LsmrLimits& limits)
      : design_(design), features_(features), limits_(limits) {}

  /// The least-squares fit that is shortest in the user's units. Its `z` is not scaled by column.
  LsmrResult shortest_fit(View targets);
  /// Takes from a ridge fit what rounding left along the null vectors, if those are quick to find.
  void shorten_ridge(LsmrResult& result);

  /// The gradient that columns leave if they were set aside, as dependent to within their noise.
  double gradient_noise() const { return set_aside_.empty() ? 0 : null_noise_; }

 private:
  const WorkingProblem& problem() const { return design_.problem; }
  bool is_ill_conditioned() const;
  LsmrResult solve_independent(View right_sides, View probe = {});
  Matrix random_probes(Index count);
  bool keep_null_part(View vectors);
  std::optional<Matrix> probe(Index count);
  bool is_null_to_rounding(View vector) const;
  Indices involved_in(View nulls) const;
  bool shorten(LsmrResult& result, Matrix nulls);
  void project_out(const PivotedQr& echelon, const Indices& involved, View w) const;

  const ScaledDesign& design_;
  const Indices& features_;
  LsmrLimits limits_;
  Indices set_aside_;
  double condition_ = 1;   // Of the scaled columns, less their null space.
  double null_noise_ = 0;  // Entries of a null vector below this may be error alone.
  std::mt19937_64 random_;
};

}  // namespace fastls
