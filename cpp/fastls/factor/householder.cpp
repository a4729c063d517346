// Reflector j is I - v v' / divisor_j, where v is head_j in row j of R above column j of the tile.
// R's zeros are thus never touched, and v needs no normalising.
#include "fastls/factor/householder.hpp"

#include <cmath>
#include <optional>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {
namespace {

constexpr int leaf = vector_registers >= 32 ? 6 : 4;
// A whole tile of so few columns, targets included, is one leaf.
constexpr int max_leaf = 17;

// What is left of a dependent column can shrink until its square underflows; it is then zero.
constexpr double negligible_squares = 1e-280;

struct Reflectors {
  double *heads, *divisors;
  Reflectors from(Index first) const { return {heads + first, divisors + first}; }
};

/// Reduces Size columns, but for the targets among them. `dots` holds the first one's products with them all;
/// the sweep that applies its reflector also gathers those of the next.
template <int Size>
void reduce_leaf(View lower, View tile, Reflectors reflectors, const double* dots) {
  double head = 0, divisor = 0, multiples[Size] = {};
  if (!(dots[0] <= negligible_squares)) {  // NaN must spread, to be noticed.
    const double pivot = lower(0, 0), norm = std::copysign(std::sqrt(square(pivot) + dots[0]), pivot);
    head = pivot + norm;
    divisor = norm * head;
    lower(0, 0) = -norm;
    for (int j = 1; j < Size; ++j) {
      multiples[j] = (head * lower(j, 0) + dots[j]) / divisor;
      lower(j, 0) -= head * multiples[j];
    }
  }
  reflectors.heads[0] = head, reflectors.divisors[0] = divisor;
  if constexpr (Size > 1) {
    Lanes sums[Size], factors[Size];
    FASTLS_UNROLL for (int j = 1; j < Size; ++j) sums[j] = Lanes::zero(),
                                                 factors[j] = Lanes::all(multiples[j]);
    double* const data = tile.data;
    const Index stride = tile.stride;
    for_each_vector(tile.rows, [&](Index row, auto load, auto store) FASTLS_INLINE_LAMBDA {
      Lanes values[Size];
      values[0] = load(data + row);
      FASTLS_UNROLL for (int j = 1; j < Size; ++j) {
        values[j] = subtract_product(values[0], factors[j], load(data + row + j * stride));
        store(data + row + j * stride, values[j]);
        sums[j] = multiply_add(values[1], values[j], sums[j]);
      }
    });
    if (lower.cols == 1) return;
    double next_dots[Size - 1];
    FASTLS_UNROLL for (int j = 1; j < Size; ++j) next_dots[j - 1] = sums[j].sum();
    reduce_leaf<Size - 1>(lower.block(1, 1, Size - 1, lower.cols - 1), tile.column_range(1, Size - 1),
                          reflectors.from(1), next_dots);
  }
}

/// A reduced panel, and what applies its reflectors to the columns after it.
struct Panel {
  /// From column `first` of both. Reduces them.
  Panel(View all_lower, View all_tile, Reflectors all_reflectors, Index first, Index size);

  /// For `count` of the tile's columns from `first` on.
  void reflect(Index first, Index count) const {
    const View part = tile.column_range(first, count), entries = lower.row_range(first, count);
    Matrix multiples(count, vectors.cols);
    for (Index j = 0; j < vectors.cols; ++j) {
      for (Index i = 0; i < count; ++i) multiples(i, j) = reflectors.heads[j] * entries(i, j);
    }
    add_dots(multiples, part, vectors);
    solve_lower_rows(overlaps, multiples);
    for (Index j = 0; j < vectors.cols; ++j)
      add_multiple(entries.column(j), -reflectors.heads[j], multiples.column(j), count);
    add_product(part, -1, vectors, transposed(multiples));
  }

  View lower, tile, vectors;
  Reflectors reflectors;
  Matrix overlaps;  // Applying reflectors in turn is a substitution with these.
};

void reduce(View lower, View tile, Reflectors reflectors) {
  if (lower.rows <= max_leaf) {
    double dots[max_leaf] = {};
    add_dots(as_column(dots, tile.cols), tile, tile.column_range(0, 1));
    return with_constant<max_leaf>(tile.cols,
                                   [&](auto size) { reduce_leaf<size>(lower, tile, reflectors, dots); });
  }
  // Wider panels pass over the tile less often, but cost more themselves.
  const Index width = lower.rows > 400 ? 48 : lower.rows > 150 ? 24 : lower.rows > 36 ? 12 : leaf;
  constexpr Index columns_per_task = 24;
  const Index lead = round_up(width, columns_per_task);
  Panel panel(lower, tile, reflectors, 0, std::min(width, lower.cols));
  for (Index next = panel.vectors.cols; next < lower.rows; next += panel.vectors.cols) {
    const Index rest = lower.rows - next, size = std::min(width, lower.cols - next);
    std::optional<Panel> following;
    // The first task goes on to reduce the next panel, which no other could help with.
    parallel_for(1 + ceil_div(std::max<Index>(rest - lead, 0), columns_per_task),
                 2.0 * width * tile.rows * rest, [&](Index task) {
                   const Index first = task > 0 ? lead + (task - 1) * columns_per_task : 0;
                   panel.reflect(next + first, std::min(task > 0 ? columns_per_task : lead, rest - first));
                   if (task == 0 && size > 0) following.emplace(lower, tile, reflectors, next, size);
                 });
    if (!following) break;
    panel = std::move(*following);
  }
}

Panel::Panel(View all_lower, View all_tile, Reflectors all_reflectors, Index first, Index size)
    : lower(all_lower.column_range(first, size)),
      tile(all_tile),
      vectors(all_tile.column_range(first, size)),
      reflectors(all_reflectors.from(first)) {
  reduce(lower.row_range(first, size), vectors, reflectors);
  if (first + size == lower.rows) return;
  overlaps = Matrix::zeros(size, size);
  add_gram(overlaps, vectors);
  for (Index j = 0; j < size; ++j) overlaps(j, j) = reflectors.divisors[j];
}

}  // namespace

void absorb(View lower, View tile) {
  if (lower.cols == 0) return;
  Matrix scalars(lower.cols, 2);
  reduce(lower, tile, {scalars.column(0), scalars.column(1)});
}

}  // namespace fastls
