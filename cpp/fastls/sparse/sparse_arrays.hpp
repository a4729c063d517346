/// SciPy's arrays where they lie, in any dtype. Only their lengths have been checked.
#pragma once

#include "fastls/sparse/compressed.hpp"

namespace fastls {

struct SparseArrays {
  enum class Layout { by_rows, by_columns, coordinates } layout;
  Index rows, cols;
  Index stored;  // The length of `positions` and of `values`.
  Column outer;  // Where each line starts or, for coordinates, each entry's row.
  Column positions, values;
  bool logical;  // The values are booleans, whose duplicates add up to 1.

  Index lines() const { return layout == Layout::by_columns ? cols : rows; }
  Index width() const { return layout == Layout::by_columns ? rows : cols; }
};

/// The array itself if it holds adjacent, aligned values of T (double, Index or Position), or else null.
template <class T>
const T* in_place(const Column& array) {
  constexpr Dtype dtype = std::is_same_v<T, double> ? Dtype::float64
                          : sizeof(T) == 8          ? Dtype::int64
                                                    : Dtype::int32;
  return array.dtype == dtype && array.stride == sizeof(T) &&
                 reinterpret_cast<std::uintptr_t>(array.data) % alignof(T) == 0
             ? reinterpret_cast<const T*>(array.data)
             : nullptr;
}

/// An index that does not fit in T becomes -1.
template <class T>
void convert(const Column& array, Index first, Index count, T* out);

}  // namespace fastls
