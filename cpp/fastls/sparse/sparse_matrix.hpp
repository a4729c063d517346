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
  const Compressed& by_rows() const { return across_ ? given_ : transposed(); }
  const Compressed& by_columns() const { return across_ ? transposed() : given_; }

  bool is_given_by_rows() const { return across_; }
  Index entries() const { return given_.entries(); }
  double operator()(Index row, Index col) const {
    return across_ ? given_.line(row)[col] : given_.line(col)[row];
  }

  /// Throws BadValue at the first infinity or, unless that is allowed, NaN.
  void check_finite(bool nan_allowed = false) const;

  const Index rows, cols;
  const Dtype dtype;

 private:
  const Compressed& transposed() const;

  const bool across_;
  Compressed given_;
  mutable std::mutex mutex_;
  mutable std::optional<Compressed> transposed_;
};

}  // namespace fastls
