/// Which predictors are independent, and the triangle of those that are.
///
/// A column is dependent if the others explain it to within the rounding that it may carry. That
/// does not depend on its units, nor on the number of rows.
#pragma once

#include "fastls/factor/condition.hpp"
#include "fastls/reduce/coordinates.hpp"
#include "fastls/reduce/summary.hpp"

namespace fastls {

// Relative to a column's norm, well above what a factorisation's rounding leaves of a dependent
// one, and well below what a condition of 1e12 leaves of an independent one.
inline constexpr double factorisation_noise = 5e-14;

/// Of a tile column, with its ridge penalty as one more row.
struct ColumnSize {
  double norm;     // In working form.
  double centred;  // The norm once an intercept is taken out.
  double mean;     // In exact form; 0 without an intercept.
  double bound;    // At least the norm in exact form.
  double noise;    // The norm of the rounding that it may carry.
};
using ColumnSizes = Array<ColumnSize>;

/// `squares` include `penalty`, which may be empty. With an intercept, products[j] is column j's
/// product with the ones, times any factor.
ColumnSizes column_sizes(const Coordinates& coordinates, const Vector& squares, const double* products,
                         const Vector& penalty);

/// Of rows in working form.
ColumnSizes column_sizes(const Coordinates& coordinates, View rows, const Vector& penalty);

struct Basis {
  /// The tile columns: the independent predictors (the ones first), the dependent ones, the targets.
  Indices order;
  /// R', with a row for each of `order` and a column for each independent predictor.
  Matrix lower;
  /// What the independent predictors leave of each target's squares, penalty included.
  Vector leftover;
  /// Of the independent columns of X, centred and scaled to norm 1.
  Extremes extremes;

  Index rank() const { return lower.cols; }
  Index predictors() const { return length(order) - length(leftover); }
  Index dependents() const { return predictors() - rank(); }
  View triangle() const { return lower.row_range(0, rank()); }

  /// R, with the columns back in tile order.
  Matrix rows() const;

  /// Sets `extremes`. Returns whether even the smallest stands clear of the columns' noise.
  bool measure(const Coordinates& coordinates, const ColumnSizes& sizes);

  /// The least-squares coefficients, in exact form, of `count` of the columns from order[first] on:
  /// a row for each, with a column for each independent predictor.
  Matrix coefficients(const Coordinates& coordinates, Index first, Index count) const;
  /// Takes such rows from working to exact form, or back with a `direction` of -1.
  void unshift(const Coordinates& coordinates, View rows, Index first, double direction = 1) const;
  /// Such rows as columns, with an entry for each predictor in its own place.
  Matrix scatter(View rows) const;
};

/// Takes every predictor as independent.
Basis full_basis(Summary&& factored);

/// By Cholesky, of a Gram that includes its penalty. Sets aside the columns that seem dependent, of
/// which it proves nothing. `lower` is empty if there are more than `max_dependent`.
Basis gram_basis(Gram&& gram, const ColumnSizes& sizes, Index max_dependent);

/// Decides the rank of any rows in working form, by pivoted QR. Leaves `extremes` unset.
Basis reveal_basis(const Coordinates& coordinates, Matrix rows, const ColumnSizes& sizes);

/// Decides the rank of a basis that may hold too many columns, pivoting only if it is in doubt.
Basis checked_basis(const Coordinates& coordinates, Basis full, const ColumnSizes& sizes);

/// The same, of a triangle that includes its penalty.
inline Basis triangle_basis(const Coordinates& coordinates, Triangle&& triangle, const ColumnSizes& sizes) {
  return checked_basis(coordinates, full_basis(std::move(triangle)), sizes);
}

}  // namespace fastls
