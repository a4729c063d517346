/// The user's sparse matrix: checked, put in order, and read in place where it was in order already.
#pragma once

#include <mutex>
#include <optional>

#include "fastls/sparse/sparse_arrays.hpp"

namespace fastls {

class SparseMatrix {
 public:
  /// Throws std::invalid_argument if the arrays are malformed. They must outlive the matrix.
  explicit SparseMatrix(const SparseArrays& arrays);

  /// The layout that the user did not give is made at the first call.
  const Compressed& by_rows() const { return across_ ? given_ : transposed(); }
  const Compressed& by_columns() const { return across_ ? transposed() : given_; }

  bool is_given_by_rows() const { return across_; }
  /// In order, and valid while this lives.
  SparseArrays arrays() const;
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

  bool across_;
  Compressed given_;
  mutable std::mutex mutex_;
  mutable std::optional<Compressed> transposed_;
};

}  // namespace fastls
