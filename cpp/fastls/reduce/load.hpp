/// The only bulk reader of the user's arrays.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// out(i, j) = table(rows[i], j) * scale[j] - shift[j]. Null stands for no scale, or no shift.
/// Writes whole vectors, so `out` must have room for its rows rounded up to a cache line.
void load_block(const Table& table, Rows rows, View out, const double* scale = nullptr,
                const double* shift = nullptr);

inline void load_column(const Column& column, Rows rows, double* out) {
  load_block({nullptr, 0, 1, 0, 0, column.dtype, &column}, rows, as_column(out, rows.count));
}

}  // namespace fastls
