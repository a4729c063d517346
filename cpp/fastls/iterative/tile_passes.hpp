/// Passes over many columns of a table, in packed tiles.
#pragma once

#include "fastls/iterative/chunk_sums.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {

/// Sets `total` by a pass over many columns, in tiles that follow the table's layout. `add(stripe, first,
/// sums)` adds to the rows of `sums`, which stand for the columns from `first` on.
template <class Add>
void sum_over_tiles(const Packer& packer, View total, const Add& add) {
  const bool by_rows = lies_by_rows(packer.data.x);
  const Index step = by_rows ? 512 : 64, rows = packer.rows(), columns = total.rows, width = total.cols;
  const Chunks chunks(rows, by_rows ? 64 : 2048, (16.0 + 2 * width) * rows * columns,
                      columns >= 8 * step && columns >= rows / 16 ? 1 : rows / (64 * width + 1));
  add_over_chunks(chunks, total, [&](Index chunk, View part) {
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      parallel_ranges(columns, step, 16.0 * stripe.count * columns, [&](Index first, Index count) {
        if (stripe.first == 0) part.row_range(first, count).fill(0);
        add(stripe, first, part.row_range(first, count));
      });
    });
  });
}

/// Calls `use(offset, tile)` on `count` tile columns from `first` on, a few at a time.
template <class Use>
void for_each_tile(const Packer& packer, const Stripe& stripe, Index first, Index count, const Use& use) {
  constexpr Index entries_in_cache = 4096;
  const Index step =
      lies_by_rows(packer.data.x) ? 256 : round_up(ceil_div(entries_in_cache, stripe.height), 4);
  const Matrix storage(stripe.height, std::min(step, count));
  for (Index j = 0; j < count; j += step) {
    const View tile = packer.pack(stripe, first + j, storage.column_range(0, std::min(step, count - j)));
    use(j, tile.row_range(0, stripe.count));
  }
}

}  // namespace fastls
