/// A combination of columns, added to a vector.
#pragma once

#include "fastls/core/lanes.hpp"

namespace fastls {

/// target += sign * factors[i] * column_of(i), for each i below `count`. Whole columns side by side,
/// `Together` at a time, are what the hardware fetches best.
template <int Together, class ColumnOf>
void add_columns(double* target, Index rows, Index count, const ColumnOf& column_of, const double* factors,
                 double sign = 1) {
  for (Index first = 0; first < count; first += Together) {
    with_constant<Together>(count - first, [&](auto constant) FASTLS_INLINE_LAMBDA {
      constexpr int columns = constant;
      const double* sources[columns];
      Lanes multiples[columns];
      FASTLS_UNROLL for (int c = 0; c < columns; ++c) {
        sources[c] = column_of(first + c), multiples[c] = Lanes::all(sign * factors[first + c]);
      }
      for_each_vector(rows, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
        Lanes sum = load(target + i);
        FASTLS_UNROLL for (int c = 0; c < columns; ++c) {
          sum = multiply_add(multiples[c], load(sources[c] + i), sum);
        }
        store(target + i, sum);
      });
    });
  }
}

}  // namespace fastls
