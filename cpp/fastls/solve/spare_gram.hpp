/// A copy of a Gram, which Cholesky is about to overwrite. It is seldom needed, so it is packed.
#pragma once

#include "fastls/core/matrix.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {

class SpareGram {
 public:
  SpareGram() = default;
  explicit SpareGram(View lower) : rows_(lower.rows), cols_(lower.cols), packed_(offset(cols_), 1) {
    for_each_column([&](Index j) { std::copy_n(&lower(j, j), rows_ - j, packed_.data + offset(j)); });
  }

  explicit operator bool() const { return packed_.data != nullptr; }
  double diagonal(Index j) const { return packed_.data[offset(j)]; }
  /// As if the data had been multiplied by `factor`.
  void rescale(double factor) const { multiply(packed_.data, square(factor), packed_.rows); }

  /// The upper triangle is 0.
  Matrix unpack() const {
    Matrix lower(rows_, cols_);
    for_each_column([&](Index j) {
      std::fill_n(lower.column(j), j, 0.0);
      std::copy_n(packed_.data + offset(j), rows_ - j, &lower(j, j));
    });
    return lower;
  }

 private:
  Index offset(Index j) const { return j * rows_ - j * (j - 1) / 2; }

  template <class Body>
  void for_each_column(const Body& body) const {
    parallel_ranges(cols_, 64, 8.0 * rows_ * cols_, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) body(j);
    });
  }

  Index rows_ = 0, cols_ = 0;
  Matrix packed_;
};

}  // namespace fastls
