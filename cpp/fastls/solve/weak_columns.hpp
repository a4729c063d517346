/// A Gram that cannot be trusted still gives the triangle of its strong columns. What those leave of the weak
/// ones is measured in a second pass, at its own scale. That costs less than a QR, and little if they are
/// few.
#pragma once

#include <optional>

#include "fastls/solve/basis.hpp"
#include "fastls/solve/options.hpp"
#include "fastls/solve/spare_gram.hpp"

namespace fastls {

struct CompletedGram {
  /// Its dependent columns are so beyond doubt, but the others may not all be independent. Has no `extremes`.
  Basis basis;
  double condition;  // The triangle is as rough as that of a Gram with this condition.

  /// In the basis's order, with zeros for the dependent columns' pivots.
  Triangle triangle() const;
};

/// Whether to keep a copy of a Gram for `complete_gram`. Small triangles are quick, a kept one must be good
/// without refinement, and a cutoff near rounding needs the values that are dropped here.
bool is_worth_completing(Index rows, Index predictors, const Options& options);

/// Of an unpenalised Gram that has all the targets. Gives nothing if it cannot, or if a QR is as quick.
std::optional<CompletedGram> complete_gram(const Packer& packer, SpareGram spare, const Options& options);

}  // namespace fastls
