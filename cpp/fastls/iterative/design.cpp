#include "fastls/iterative/design.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/chunk_sums.hpp"

namespace fastls {

void Design::add_outer_products(Subset set, const double* weights, View lower) const {
  // Few rows give each run of columns a sum of its own. With many, the threads share each tile.
  constexpr Index strip = 32, depth = 96;
  const Chunks chunks(set.count, rows > 512 ? 4 * depth : depth, (rows + 32.0) * rows * set.count,
                      set.count / (8 * rows));
  add_over_chunks(chunks, lower, [&](Index chunk, View sum) {
    const Matrix storage(rows, chunks.stripe_rows());
    const Index strips = ceil_div(rows, strip);
    chunks.for_each_range(chunk, [&](Index first, Index width) {
      check_interrupt();
      const View tile = storage.column_range(0, width);
      parallel_ranges(tile.cols, 24, 32.0 * rows * tile.cols, [&](Index left, Index count) {
        load(set.range(first + left, count), 0, tile.column_range(left, count));
        for (Index j = left; j < left + count; ++j)
          multiply(tile.column(j), std::sqrt(weights[first + j]), rows);
      });
      parallel_for(strips, square(rows) * tile.cols, [&](Index task) {
        const Index top = (strips - 1 - task) * strip, height = std::min(strip, rows - top);
        add_product(sum.block(top, 0, height, top + height), 1, tile.row_range(top, height),
                    transposed(tile));
      });
    });
  });
}

Design::RowProducts Design::rows_times(View factors) const {
  // A triangle's zeros are skipped, for so many columns at a time.
  constexpr Index step = 24;
  Indices depths(ceil_div(factors.cols, step));
  for (Index j = 0; j < factors.cols; ++j) {
    Index depth = features;
    while (depth > depths[j / step] && factors(depth - 1, j) == 0) --depth;
    depths[j / step] = depth;
  }
  const bool full = depths.empty() || depths.front() == features;
  return [=](Index first_row, View out) {
    const Matrix tile(out.rows, features);
    load(all(), first_row, tile);
    out.fill(0);
    if (full) return add_product(out, 1, tile, factors);
    for (Index j = 0; j < out.cols; j += step) {
      add_product(out.column_range(j, std::min(step, out.cols - j)), 1,
                  tile.column_range(0, depths[j / step]), Operand(factors).from(0, j));
    }
  };
}

}  // namespace fastls
