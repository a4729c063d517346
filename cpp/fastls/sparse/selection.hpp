/// Sparse columns on some of their rows, with weights.
#pragma once

#include "fastls/reduce/census.hpp"
#include "fastls/sparse/compressed.hpp"

namespace fastls {

/// The rows of a design among those of the table.
struct Selection {
  Selection(const Dataset& data, const Census& census);

  double root(Index row) const { return roots.empty() ? 1 : roots[row]; }

  /// Calls `visit(row, value, root)` on the entries in the selected rows.
  template <class Visit>
  void for_each(SparseColumn column, const Visit& visit) const {
    if (place.empty() && roots.empty()) {
      for (Index k = 0; k < column.count; ++k) visit(column.rows[k], column.values[k], 1.0);
      return;
    }
    for (Index k = 0; k < column.count; ++k) {
      const Position row = place.empty() ? column.rows[k] : place[column.rows[k]];
      if (row >= 0) visit(row, column.values[k], root(row));
    }
  }

  Index count;
  double total_weight;
  Array<Position> place;  // Of each of the table's rows, or -1. Empty if all are selected.
  Vector roots;           // Of the selected rows' weights. Empty if all are 1.
};

/// Of a column times `scale`.
struct Spread {
  Index count = 0;
  double scale = 1, mean = 0, deviation = 0;
};

/// A constant column has a deviation of exactly 0.
Spread spread_of(SparseColumn column, const Selection& selection);

}  // namespace fastls
