/// Column-major matrices of doubles: a view, and an owner whose columns start on cache lines.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <utility>

#include "fastls/core/memory.hpp"

namespace fastls {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Doubles in a cache line: a multiple of every instruction set's vector width.
inline constexpr Index line_doubles = cache_line / sizeof(double);

constexpr double square(double value) { return value * value; }
inline double reciprocal_or_0(double value) { return value > 0 ? 1 / value : 0; }

/// The power of 2 that brings a size into [1, 2), as far as a double can; 1 for a size of 0.
inline double scale_to_one(double size) {
  return size > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(size), -1022, 1022)) : 1;
}

struct View {
  double* data = nullptr;
  Index rows = 0, cols = 0;
  Index stride = 0;  // From one column to the next.

  double& operator()(Index row, Index col) const { return data[row + col * stride]; }
  double* column(Index col) const { return data + col * stride; }
  View block(Index row, Index col, Index height, Index width) const {
    return {data + row + col * stride, height, width, stride};
  }
  View row_range(Index first, Index count) const { return block(first, 0, count, cols); }
  View column_range(Index first, Index count) const { return block(0, first, rows, count); }
  void fill(double value) const {
    for (Index j = 0; j < cols; ++j) std::fill_n(column(j), rows, value);
  }
  void assign(View source) const {
    for (Index j = 0; j < cols; ++j) std::copy_n(source.column(j), rows, column(j));
  }
};

inline View as_column(double* values, Index count) { return {values, count, 1, count}; }
inline View as_column(Vector& values) { return as_column(values.data(), length(values)); }

inline void transpose_into(View target, View source) {
  for (Index first = 0; first < source.cols; first += line_doubles) {
    const Index last = std::min(first + line_doubles, source.cols);
    for (Index i = 0; i < source.rows; ++i) {
      for (Index j = first; j < last; ++j) target(j, i) = source(i, j);
    }
  }
}

/// Each column has room for its rows rounded up to a cache line.
class Matrix : public View {
 public:
  Matrix() = default;
  /// The entries are not initialised.
  Matrix(Index height, Index width) : View{nullptr, height, width, padded(height)} {
    constexpr double addressable = 1e17;
    if (static_cast<double>(stride) * static_cast<double>(cols) > addressable) throw std::bad_alloc();
    data = static_cast<double*>(allocate(bytes()));
  }
  Matrix(Matrix&& other) noexcept : View(std::exchange<View>(other, View{})) {}
  Matrix& operator=(Matrix&& other) noexcept {
    std::swap<View>(*this, other);
    return *this;
  }
  ~Matrix() {
    if (data != nullptr) release(data, bytes());
  }

  static Matrix zeros(Index height, Index width) {
    Matrix matrix(height, width);
    std::fill_n(matrix.data, matrix.stride * width, 0.0);
    return matrix;
  }
  static Matrix identity(Index size) {
    Matrix matrix = zeros(size, size);
    for (Index j = 0; j < size; ++j) matrix(j, j) = 1;
    return matrix;
  }
  static Matrix copy_of(View source) {
    Matrix matrix(source.rows, source.cols);
    matrix.assign(source);
    return matrix;
  }
  static Matrix transpose_of(View source) {
    Matrix matrix(source.cols, source.rows);
    transpose_into(matrix, source);
    return matrix;
  }

  /// Lets kernels run over whole vectors.
  void clear_padding() const {
    for (Index j = 0; j < cols; ++j)
      std::fill(column(j) + rows, column(j) + round_up(rows, line_doubles), 0.0);
  }

 private:
  // An odd number of lines, so that the columns fall in different cache sets.
  static Index padded(Index height) { return (ceil_div(height, line_doubles) | 1) * line_doubles; }
  std::size_t bytes() const { return static_cast<std::size_t>(stride * cols) * sizeof(double); }
};

}  // namespace fastls
