#include "fastls/factor/pivoted_cholesky.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {
namespace {

constexpr Index panel = 48;

/// Swaps two rows and their columns, a < b, in the part from column `first` on.
void swap_symmetrically(View lower, Index first, Index a, Index b) {
  for (Index j = first; j < a; ++j) std::swap(lower(a, j), lower(b, j));
  std::swap(lower(a, a), lower(b, b));
  for (Index j = a + 1; j < b; ++j) std::swap(lower(j, a), lower(b, j));
  std::swap_ranges(lower.column(a) + b + 1, lower.column(a) + lower.rows, lower.column(b) + b + 1);
}

}  // namespace

Pivots pivoted_cholesky(View gram, Index forced, const Vector& floors) {
  const Index size = gram.cols;
  Pivots pivots{Indices(gram.rows)};
  std::iota(pivots.order.begin(), pivots.order.end(), 0);
  Indices swapped_with(size);
  Vector weights(size), margins(size);
  for (Index j = 0; j < size; ++j) weights[j] = reciprocal_or_0(floors[j]);

  Index& k = pivots.count;
  for (Index first = 0; first == k && k < size; first += panel) {
    for (Index j = k; j < size; ++j) margins[j] = gram(j, j) * weights[j];
    for (; k < std::min(first + panel, size); ++k) {
      const Index best =
          k < forced ? k : std::max_element(margins.begin() + k, margins.end()) - margins.begin();
      if (!(margins[best] > 1)) break;
      if ((swapped_with[k] = best) != k) {
        swap_symmetrically(gram, first, k, best);
        std::swap(pivots.order[k], pivots.order[best]);
        std::swap(weights[k], weights[best]), std::swap(margins[k], margins[best]);
      }
      const View column = gram.block(k, k, gram.rows - k, 1),
                 done = gram.block(k, first, column.rows, k - first);
      add_product(column, -1, done, transposed(done));
      column.data[0] = std::sqrt(column.data[0]);
      multiply(column.data + 1, 1 / column.data[0], column.rows - 1);
      for (Index j = k + 1; j < size; ++j) margins[j] -= square(gram(j, k)) * weights[j];
    }
    subtract_row_products(gram.block(k, k, gram.rows - k, size - k),
                          gram.block(k, first, gram.rows - k, k - first));
  }
  // Later panels' swaps wait until now, to be made along each column.
  parallel_ranges(k, panel, 32 * square(k), [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      std::fill_n(gram.column(j), j, 0.0);
      for (Index i = first + count; i < k; ++i) std::swap(gram(i, j), gram(swapped_with[i], j));
    }
  });
  return pivots;
}

}  // namespace fastls
