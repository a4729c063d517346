/// The columns of a working set, for methods that multiply by them many times.
#pragma once

#include "fastls/iterative/conjugate_gradients.hpp"
#include "fastls/iterative/objective.hpp"

namespace fastls {

/// Keeps a packed copy of dense columns while that takes well under X's own size, and otherwise reads the
/// design.
class HeldColumns {
 public:
  /// Keeps references to its arguments.
  HeldColumns(const Design& design, const Indices& columns) : design_(design), columns_(columns) {}

  /// Follows a change of the columns: in the `replaced` places, and by more at the end.
  void update(const Indices& replaced);
  bool is_packed() const { return held_ == length(columns_); }

  /// X c, where c's support is of places in the set.
  Vector combination(Sparse coefficients) const;
  /// X' v.
  Vector correlations(const Vector& vector) const;
  /// (I + X diag(weights) X')^-1 v, by conjugate gradients. The columns must be packed or sparse.
  Approximation solve_outer(const Vector& weights, Vector vector, double reduction, Index max_steps) const;

 private:
  /// X diag(weights) X' v, in one pass over the packed columns of weight above 0.
  Vector outer_times(const Vector& weights, const Vector& vector) const;

  const Design& design_;
  const Indices& columns_;
  Matrix storage_;
  Index held_ = 0;
};

}  // namespace fastls
