#include "fastls/reduce/remainders.hpp"

#include <numeric>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {

Matrix remainder_products(const Packer& packer, const Indices& order, View relations) {
  const Index columns = length(order), leading = relations.cols, rest = relations.rows;
  if (rest == 0) return Matrix(0, columns);
  // As few swaps as bring A to the front of a tile, in any order.
  Indices early, late, place(columns);
  for (Index i = 0; i < columns; ++i) {
    if (i < leading && order[i] >= leading) late.push_back(order[i]);
    if (i >= leading && order[i] < leading) early.push_back(order[i]);
  }
  std::iota(place.begin(), place.end(), 0);
  for (Index i = 0; i < length(early); ++i) std::swap(place[early[i]], place[late[i]]);
  const auto at = [&](Index i) { return place[order[i]]; };
  const Matrix placed(leading, rest);
  for (Index j = 0; j < leading; ++j) {
    for (Index i = 0; i < rest; ++i) placed(at(j), at(leading + i) - leading) = relations(i, j);
  }

  const Chunks chunks(packer.rows(), rest > 16 ? 256 : cached_rows(columns),
                      4.0 * packer.rows() * columns * (rest + 8),
                      std::max<Index>(packer.rows() / (16 * rest), 2));
  const auto summarise = [&](Index chunk) {
    Matrix products = Matrix::zeros(rest, columns);
    const Matrix storage(chunks.stripe_rows(), columns);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View tile = packer.pack(stripe, 0, storage), a = tile.column_range(0, leading),
                 z = tile.column_range(leading, rest);
      for (Index i = 0; i < length(early); ++i)
        std::swap_ranges(tile.column(early[i]), tile.column(early[i]) + tile.rows, tile.column(late[i]));
      parallel_ranges(rest, 48, 4.0 * tile.rows * leading * rest, [&](Index first, Index count) {
        add_product(z.column_range(first, count), -1, a, placed.column_range(first, count));
        add_dots(products.block(first, 0, count, leading), z.column_range(first, count), a);
      });
      add_gram(products.column_range(leading, rest), z);
    });
    return products;
  };
  const Matrix sums = chunks.reduce(
      summarise,
      [&](Matrix& into, const Matrix& from) { add_multiple(into.data, 1, from.data, into.stride * columns); },
      8.0 * rest * columns);

  Matrix products(rest, columns);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rest; ++i) {
      const Index row = at(leading + i), column = at(j);
      products(i, j) = sums(std::max(row, column) - leading, std::min(row, column));
    }
  }
  return products;
}

}  // namespace fastls
