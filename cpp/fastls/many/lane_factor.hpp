/// A small triangular factor in each lane, and what is read from it.
#pragma once

#include "fastls/many/lane_tile.hpp"

namespace fastls {

/// [x | y]'[x | y] = U' D U over the rows of the features, with U a unit upper trapezoid. There are no
/// square roots to take. Row j holds D at j and U beyond, and the rows are packed.
struct LaneFactor {
  Lanes* entries;
  Index features, columns;

  static Index size(Index features, Index columns) {
    return features * columns - features * (features - 1) / 2;
  }
  /// Indexed by column, from j on.
  Lanes* row(Index j) const { return entries + j * columns - j * (j + 1) / 2; }

  /// x <- U'^-1 x and x <- U^-1 x, on the features.
  void solve_transposed(Lanes* x) const {
    for (Index j = 0; j + 1 < features; ++j) {
      const Lanes *const u = row(j), pivot = x[j];
      for (Index k = j + 1; k < features; ++k) x[k] = subtract_product(u[k], pivot, x[k]);
    }
  }
  void solve(Lanes* x) const {
    for (Index j = features - 2; j >= 0; --j) {
      const Lanes* const u = row(j);
      Lanes rest = x[j];
      for (Index k = features - 1; k > j; --k) rest = subtract_product(u[k], x[k], rest);
      x[j] = rest;
    }
  }
  /// x <- (U' D U)^-1 x.
  void solve_product(Lanes* x, const Lanes* inverse_pivots) const {
    solve_transposed(x);
    for (Index j = 0; j < features; ++j) x[j] = x[j] * inverse_pivots[j];
    solve(x);
  }

  /// Sets row j from that of a Gram, whose rows are `step` apart, and become those of D U in their turn.
  /// Returns the pivot's inverse, or 0 outside the mask `live`.
  Lanes eliminate(Index j, Lanes* gram, Index step, Lanes live) const {
    Lanes *const products = gram + j * step, *const u = row(j);
    for (Index i = 0; i < j; ++i) {
      const Lanes multiple = row(i)[j], *const above = gram + i * step;
      for (Index k = j; k < columns; ++k) products[k] = subtract_product(multiple, above[k], products[k]);
    }
    const Lanes inverse = live & (Lanes::all(1) / (u[j] = products[j]));
    for (Index k = j + 1; k < columns; ++k) u[k] = products[k] * inverse;
    return inverse;
  }
};

inline Lanes lane_dot(const Lanes* a, const Lanes* b, Index count) {
  Lanes sum = Lanes::zero();
  for (Index i = 0; i < count; ++i) sum = multiply_add(a[i], b[i], sum);
  return sum;
}

/// What is known of a factor's features. One that is dead is all zeros: it is left out, and has 0 here.
struct LaneColumns {
  explicit LaneColumns(Index features)
      : storage(5 * features), squares(storage.data()), inverse_pivots(squares + features) {}

  LaneBuffer storage;
  Lanes* const squares;  // Centred if there is an intercept, and with the penalty.
  Lanes* const inverse_pivots;
};

struct LaneCondition {
  Lanes condition;
  Lanes is_clear;  // A mask: no column is near enough to its rounding for a Basis to call it dependent.
};

/// As Basis::measure. `means` are null without an intercept. `precision` is that of each feature's dtype,
/// or 0 where a penalty makes it moot.
LaneCondition measure(LaneFactor factor, const LaneColumns& columns, const Lanes* means, Lanes total_weight,
                      const double* precision);

/// For `measure`.
Vector feature_precisions(const Table& x, double l2, const double* penalty_factor);

/// Sets a column-major F with F F' = (X'WX)^-1, the intercept first if there are `means`. Needs full rank.
void invert(LaneFactor factor, const LaneColumns& columns, const Lanes* means, Lanes total_weight,
            Lanes* root);

}  // namespace fastls
