/// The user's sparse matrix: checked, put in order, and read in place where it was in order already.
#pragma once

#include <mutex>
#include <optional>

#include "fastls/sparse/compressed.hpp"

namespace fastls {

/// SciPy's arrays, of which only the lengths have been checked.
struct SparseArrays {
  enum class Layout { by_rows, by_columns, coordinates } layout;
  Index rows, cols;
  Index stored;        // The length of `positions` and of `values`.
  const Index* outer;  // Where each line starts or, for coordinates, each entry's row.
  const Position* positions;
  const double* values;
  Dtype dtype;   // What the values came from.
  bool logical;  // They came from booleans, whose duplicates add up to 1.
};

/// The lines of a compressed layout. Throws std::invalid_argument if their starts are malformed, but does
/// not look at the positions.
Compressed unchecked_lines(const SparseArrays& arrays);

class SparseMatrix {
 public:
  /// Throws std::invalid_argument if the arrays are malformed. They must outlive the matrix.
  explicit SparseMatrix(const SparseArrays& arrays);

  /// The layout that the user did not give is made at the first call.
  const Compressed& by_rows() const;
  const Compressed& by_columns() const;

  /// Throws BadValue at the first infinity or, unless that is allowed, NaN.
  void check_finite(bool nan_allowed = false) const;

  const Index rows, cols;
  const Dtype dtype;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Compressed> by_rows_, by_columns_;
};

}  // namespace fastls
