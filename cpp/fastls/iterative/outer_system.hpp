/// The n x n matrix I + X diag(weights) X' of a working set, and its factor. Both follow the weights.
#pragma once

#include "fastls/iterative/design.hpp"

namespace fastls {

class OuterSystem {
 public:
  /// Keeps references to its arguments.
  OuterSystem(const Design& design, const Indices& columns) : design_(design), columns_(columns) {}

  /// To be called before the columns in these places are replaced.
  void vacate(const Indices& places);
  /// Multiplies `vector` by the matrix's inverse.
  void solve(const Vector& weights, Vector& vector);

 private:
  void rescale_to(const Vector& weights);
  void scale_outer(double ratio);
  void sum_outer_products(const Vector& weights);

  const Design& design_;
  const Indices& columns_;
  Vector weights_;  // Of the sum in `outer_`. Empty until there is one.
  Matrix outer_, hessian_;
  bool factored_ = false;
};

}  // namespace fastls
