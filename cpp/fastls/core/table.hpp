/// The user's numbers where they lie: any real dtype, any strides, aligned or not.
#pragma once

#include <cstdint>
#include <cstring>

#include "fastls/core/matrix.hpp"

namespace fastls {

enum class Dtype : std::uint8_t {
  float64,
  float32,
  int64,
  int32,
  int16,
  int8,
  uint64,
  uint32,
  uint16,
  uint8
};

/// Calls `visitor` with a zero of the dtype's C++ type.
template <class Visitor>
auto visit(Dtype dtype, Visitor&& visitor) {
  // clang-format off
  switch (dtype) {
    case Dtype::float32: return visitor(float{});
    case Dtype::int64: return visitor(std::int64_t{});
    case Dtype::int32: return visitor(std::int32_t{});
    case Dtype::int16: return visitor(std::int16_t{});
    case Dtype::int8: return visitor(std::int8_t{});
    case Dtype::uint64: return visitor(std::uint64_t{});
    case Dtype::uint32: return visitor(std::uint32_t{});
    case Dtype::uint16: return visitor(std::uint16_t{});
    case Dtype::uint8: return visitor(std::uint8_t{});
    default: return visitor(double{});
  }
  // clang-format on
}

template <class T>
double read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return static_cast<double>(value);
}

/// The entries of a column that is 0 elsewhere, by rising row.
struct SparseColumn {
  const std::int32_t* rows;
  const double* values;
  Index count;

  /// The first entry at or below a row.
  Index seek(Index row) const { return std::lower_bound(rows, rows + count, row) - rows; }
  double operator[](Index row) const {
    const Index entry = seek(row);
    return entry < count && rows[entry] == row ? values[entry] : 0;
  }
};

/// A run of a column that is stored in parts, as Arrow's are. Its values are adjacent.
struct ColumnPart {
  const char* data;
  Index first, end;  // Rows.
};

/// Strides are in bytes.
struct Column {
  const char* data = nullptr;
  Index stride = 0;
  Dtype dtype = Dtype::float64;
  const SparseColumn* sparse = nullptr;  // If set, it holds the values, and `dtype` is what they came from.
  const ColumnPart* parts = nullptr;     // If set, they hold the values, in order.
  Index part_count = 0;

  const ColumnPart& part_of(Index row) const {
    return *std::partition_point(parts, parts + part_count - 1,
                                 [row](const ColumnPart& part) { return part.end <= row; });
  }
  /// A plain column that is valid for the part's rows alone.
  Column within(const ColumnPart& part) const { return {part.data - part.first * stride, stride, dtype}; }

  double operator[](Index row) const {
    if (sparse != nullptr) return (*sparse)[row];
    const char* address = (parts != nullptr ? within(part_of(row)).data : data) + row * stride;
    if (dtype == Dtype::float64) return read<double>(address);
    return visit(dtype, [address](auto zero) { return read<decltype(zero)>(address); });
  }
};

/// One strided array or, when `columns` is set, separate columns with a dtype each.
struct Table {
  const char* data = nullptr;
  Index rows = 0, cols = 0;
  Index row_stride = 0, column_stride = 0;
  Dtype dtype = Dtype::float64;
  const Column* columns = nullptr;

  static Table of(View view) {
    constexpr Index item = sizeof(double);
    return {reinterpret_cast<const char*>(view.data), view.rows, view.cols, item, view.stride * item};
  }
  Column column(Index col) const {
    return columns != nullptr ? columns[col] : Column{data + col * column_stride, row_stride, dtype};
  }
  double operator()(Index row, Index col) const { return column(col)[row]; }
  Table column_range(Index first, Index count) const {
    Table range = *this;
    range.cols = count;
    if (columns != nullptr) {
      range.columns += first;
    } else {
      range.data += first * column_stride;
    }
    return range;
  }
  /// Of a strided array only.
  Table transposed() const { return {data, cols, rows, column_stride, row_stride, dtype}; }
};

/// `count` rows of a table from `first` on or, when `list` is set, those that it names from there on.
struct Rows {
  Index first = 0, count = 0;
  const Index* list = nullptr;

  Index operator[](Index i) const { return list != nullptr ? list[first + i] : first + i; }
  Rows range(Index offset, Index size) const { return {first + offset, size, list}; }
};

/// The data of one regression. Solvers read only `rows` of x, y and the weights.
struct Dataset {
  Table x, y;
  Rows rows;
  Column weights;  // No data: every weight is 1.
  bool intercept = false;
  bool drop_missing = false;  // A row with NaN in x, in any target or in its weight is absent.

  bool weighted() const { return weights.data != nullptr; }
};

}  // namespace fastls
