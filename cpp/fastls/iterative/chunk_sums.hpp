/// Sums of matrices over the chunks of a pass.
#pragma once

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {

/// `add(chunk, sum)` adds a chunk's share to `sum`. All shares end up added to `total`.
template <class Add>
void add_over_chunks(const Chunks& chunks, View total, const Add& add) {
  // The first chunk works on the total itself, so a single one needs no memory.
  const auto sum_of = [&](const Matrix& own) { return own.data != nullptr ? View(own) : total; };
  const auto summarise = [&](Index chunk) {
    Matrix own = chunk > 0 ? Matrix::zeros(total.rows, total.cols) : Matrix();
    add(chunk, sum_of(own));
    return own;
  };
  const auto merge = [&](const Matrix& into, const Matrix& from) {
    for (Index j = 0; j < total.cols; ++j)
      add_multiple(sum_of(into).column(j), 1, from.column(j), total.rows);
  };
  chunks.reduce(summarise, merge, 8.0 * total.rows * total.cols);
}

}  // namespace fastls
