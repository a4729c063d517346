/// Matrix products in register tiles, on column-major views as they lie. All are serial except
/// where they say otherwise.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

/// c += a'b. Fastest when a and b have some hundreds of rows.
void add_dots(View c, View a, View b);
/// The same, with a's columns shared among threads.
void add_dots_in_parallel(View c, View a, View b);

/// Adds the lower trapezoid of a'a, as far as it has columns, to `lower`. Uses threads.
void add_gram(View lower, View a);

/// The right factor of a product: a view or its transpose.
struct Operand {
  const double* data;
  Index row_stride, column_stride;

  Operand(View view) : Operand(view.data, 1, view.stride) {}
  Operand(const double* start, Index down, Index across)
      : data(start), row_stride(down), column_stride(across) {}
  const double& operator()(Index row, Index col) const {
    return data[row * row_stride + col * column_stride];
  }
  Operand from(Index row, Index col) const { return {&(*this)(row, col), row_stride, column_stride}; }
};

inline Operand transposed(View view) { return {view.data, view.stride, 1}; }

/// c += factor * a * b.
void add_product(View c, double factor, View a, Operand b);

}  // namespace fastls
