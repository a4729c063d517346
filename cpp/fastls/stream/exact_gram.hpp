/// X'X to some 22 digits. With X'y in doubled precision, it gives refinement what a pass over X would.
#pragma once

#include "fastls/reduce/residuals.hpp"
#include "fastls/stream/target_products.hpp"

namespace fastls {

class ExactGram {
 public:
  // Its rounding is magnified by the square of the condition, and must stay below a double's own.
  static constexpr double max_condition = 500;
  // The same for the residuals' squares, over those of the terms that they are the difference of.
  static constexpr double max_cancellation = 1e-6;

  /// Of the predictors, which have no weights. Takes three times the flops of a plain Gram.
  explicit ExactGram(const Packer& packer);

  /// As exact_residuals, for the one target that `products` are of, in O(p^2).
  Residuals residuals(const Coordinates& coordinates, const ExactProducts& products,
                      const double* coefficients, const double* penalty) const;

 private:
  Matrix high_, low_;
};

}  // namespace fastls
