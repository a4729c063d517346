/// The only bulk reader of the user's arrays.
#pragma once

#include <optional>

#include "fastls/core/table.hpp"

namespace fastls {

/// Whether a row's values lie closer together than a column's.
inline bool lies_by_rows(const Table& table) {
  return table.columns == nullptr && table.cols > 1 &&
         std::abs(table.column_stride) < std::abs(table.row_stride);
}

/// out(i, j) = table(rows[i], j) * scale[j] - shift[j]. Null stands for no scale, or no shift.
/// Writes whole vectors, so `out` must have room for its rows rounded up to a cache line.
void load_block(const Table& table, Rows rows, View out, const double* scale = nullptr,
                const double* shift = nullptr);

/// The table itself, for reading only, if it is column-major doubles already.
inline std::optional<View> as_view(const Table& table) {
  constexpr Index item = sizeof(double);
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(table.data) % item == 0 && table.column_stride % item == 0;
  if (table.columns != nullptr || table.dtype != Dtype::float64 || table.row_stride != item || !aligned)
    return {};
  return View{reinterpret_cast<double*>(const_cast<char*>(table.data)), table.rows, table.cols,
              table.column_stride / item};
}

inline void load_column(const Column& column, Rows rows, double* out) {
  load_block({nullptr, 0, 1, 0, 0, column.dtype, &column}, rows, as_column(out, rows.count));
}

}  // namespace fastls
