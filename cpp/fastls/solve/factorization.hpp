/// A factored design, and the step from its coefficients to the user's.
#pragma once

#include "fastls/solve/basis.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

struct Factorization {
  Method method = Method::qr;
  Vector penalty;  // For each tile column; empty if there is none.
  ColumnSizes sizes;
  Basis basis;
  /// With graded weights: that of all their bands at one weight, which shows best how columns depend on
  /// others.
  std::shared_ptr<const Factorization> levelled = nullptr;

  /// Whether a tile column is nothing beside its penalty. The triangle then gives its coefficient to the last
  /// digit, and a constant one exactly 0.
  bool is_idle(Index column) const {
    return !penalty.empty() && square(sizes[column].norm) <= (1 + 4 * epsilon) * penalty[column];
  }
};

struct FactoredDesign {
  Coordinates coordinates;
  Factorization factorization;
};

/// Coefficients in exact form on the independent predictors, as Basis::coefficients gives them.
struct Estimates {
  Matrix dependents, targets;
  Vector squares;  // Of the targets' residuals, without the penalty.
};

/// From the factorisation alone, and so backward stable if that is. With a penalty or from a Gram,
/// `squares` come of a subtraction, and are marked NaN where it cancelled.
Estimates estimate(const Coordinates& coordinates, const Factorization& factorization);

/// `coefficients` has a column for each target, in exact form. `squares` are the residuals'.
Solution to_solution(const Coordinates& coordinates, const Factorization& factorization, View coefficients,
                     const Vector& squares);

/// The solution of least norm among those that fit as well as `estimates`.
Solution to_solution(const Coordinates& coordinates, const Factorization& factorization,
                     Estimates&& estimates);

}  // namespace fastls
