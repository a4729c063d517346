#include "fastls/many/lane_products.hpp"

namespace fastls {
namespace {

constexpr bool roomy = vector_registers >= 32;
constexpr int panel = roomy ? 6 : 4, across = roomy ? 4 : 2;
// A pass holds a coefficient and a sum for this many features.
constexpr int held = roomy ? 12 : 6;
static_assert(panel <= gram_overhang + 1);

template <int Size>
void diagonal_block(const Lanes* values, Index rows, Index step, Lanes* gram) {
  Lanes sums[Size][Size];
  FASTLS_UNROLL for (int j = 0; j < Size; ++j) {
    FASTLS_UNROLL for (int k = j; k < Size; ++k) sums[j][k] = Lanes::zero();
  }
  for (Index i = 0; i < rows; ++i, values += step) {
    Lanes row[Size];
    FASTLS_UNROLL for (int k = 0; k < Size; ++k) {
      row[k] = in_register(values[k]);
      FASTLS_UNROLL for (int j = 0; j <= k; ++j) sums[j][k] = multiply_add(row[j], row[k], sums[j][k]);
    }
  }
  FASTLS_UNROLL for (int j = 0; j < Size; ++j) {
    FASTLS_UNROLL for (int k = j; k < Size; ++k) gram[j * step + k] = sums[j][k];
  }
}

/// Of a panel with the Count columns that start `offset` after it.
template <int Count>
void side_block(const Lanes* values, Index offset, Index rows, Index step, Lanes* gram) {
  Lanes sums[panel][Count];
  FASTLS_UNROLL for (int j = 0; j < panel; ++j) {
    FASTLS_UNROLL for (int k = 0; k < Count; ++k) sums[j][k] = Lanes::zero();
  }
  for (Index i = 0; i < rows; ++i, values += step) {
    Lanes right[Count];
    FASTLS_UNROLL for (int k = 0; k < Count; ++k) right[k] = in_register(values[offset + k]);
    FASTLS_UNROLL for (int j = 0; j < panel; ++j) {
      const Lanes left = in_register(values[j]);
      FASTLS_UNROLL for (int k = 0; k < Count; ++k) sums[j][k] = multiply_add(left, right[k], sums[j][k]);
    }
  }
  FASTLS_UNROLL for (int j = 0; j < panel; ++j) {
    FASTLS_UNROLL for (int k = 0; k < Count; ++k) gram[j * step + offset + k] = sums[j][k];
  }
}

/// Of Height rows with Count columns, each of `depth` entries. The columns and out's rows are `step` apart.
template <int Height, int Count>
void product_block(const Lanes* rows, Index row_step, Index depth, const Lanes* columns, Index step,
                   Lanes* out) {
  Lanes sums[Height][Count];
  FASTLS_UNROLL for (int i = 0; i < Height; ++i) {
    FASTLS_UNROLL for (int j = 0; j < Count; ++j) sums[i][j] = Lanes::zero();
  }
  for (Index k = 0; k < depth; ++k) {
    Lanes right[Count];
    FASTLS_UNROLL for (int j = 0; j < Count; ++j) right[j] = in_register(columns[j * step + k]);
    FASTLS_UNROLL for (int i = 0; i < Height; ++i) {
      const Lanes left = in_register(rows[i * row_step + k]);
      FASTLS_UNROLL for (int j = 0; j < Count; ++j) sums[i][j] = multiply_add(left, right[j], sums[i][j]);
    }
  }
  FASTLS_UNROLL for (int i = 0; i < Height; ++i) {
    FASTLS_UNROLL for (int j = 0; j < Count; ++j) out[i * step + j] = sums[i][j];
  }
}

template <class Body>
void for_each_panel(Index rows, const Body& body) {
  Index i = 0;
  for (; i + panel <= rows; i += panel) body(i, std::integral_constant<int, panel>{});
  for (; i < rows; ++i) body(i, std::integral_constant<int, 1>{});
}

/// out = in - X coef and gradient = X'out, over Count features. `in` has the step `in_step`.
template <int Count>
LaneSquares residual_pass(const Lanes* values, Index rows, Index step, const Lanes* in, Index in_step,
                          const Lanes* coef, Lanes* out, Lanes* gradient) {
  Lanes factors[Count], sums[Count];
  FASTLS_UNROLL for (int j = 0; j < Count; ++j) factors[j] = coef != nullptr ? coef[j] : Lanes::zero(),
                                                sums[j] = Lanes::zero();
  Lanes target = Lanes::zero(), residual = target;
  for (Index i = 0; i < rows; ++i, values += step, in += in_step) {
    Lanes rest = *in;
    target = multiply_add(rest, rest, target);
    FASTLS_UNROLL for (int j = 0; j < Count; ++j) rest = subtract_product(values[j], factors[j], rest);
    FASTLS_UNROLL for (int j = 0; j < Count; ++j) sums[j] = multiply_add(values[j], rest, sums[j]);
    residual = multiply_add(rest, rest, residual);
    out[i] = rest;
  }
  FASTLS_UNROLL for (int j = 0; j < Count; ++j) gradient[j] = sums[j];
  return {target, residual};
}

}  // namespace

void lane_gram(const Lanes* values, Index rows, Index features, Index columns, Lanes* gram) {
  for (Index j = 0; j < features; j += panel) {
    Lanes* const corner = gram + j * columns + j;
    with_constant<panel>(columns - j,
                         [&](auto size) { diagonal_block<size>(values + j, rows, columns, corner); });
    for (Index k = j + panel; k < columns; k += across) {
      with_constant<across>(columns - k,
                            [&](auto count) { side_block<count>(values + j, k - j, rows, columns, corner); });
    }
  }
}

void lane_row_products(const LaneTile& tile, Lanes* out) {
  const Index step = tile.columns;
  for_each_panel(tile.rows, [&](Index i, auto height) {
    for (Index k = i; k < tile.rows; k += across) {
      with_constant<across>(tile.rows - k, [&](auto count) {
        product_block<height, count>(tile.row(i), step, tile.features, tile.row(k), step, out + i * step + k);
      });
    }
  });
}

void lane_whiten(const LaneTile& tile, const Lanes* upper, Index step, Lanes* out) {
  for_each_panel(tile.rows, [&](Index i, auto height) {
    for (Index j = 0; j < tile.features; j += across) {
      with_constant<across>(tile.features - j, [&](auto count) {
        product_block<height, count>(tile.row(i), tile.columns, j + count, upper + j * step, step,
                                     out + i * step + j);
      });
    }
  });
}

LaneSquares lane_residuals(const LaneTile& tile, Index column, const Lanes* coef, Lanes* gradient,
                           Lanes* scratch) {
  const auto pass = [&](Index first, const Lanes* in, Index in_step, const Lanes* factors) {
    LaneSquares squares;
    with_constant<held>(tile.features - first, [&](auto count) {
      squares = residual_pass<count>(tile.row(0) + first, tile.rows, tile.columns, in, in_step, factors,
                                     scratch, gradient + first);
    });
    return squares;
  };
  LaneSquares squares = pass(0, tile.row(0) + column, tile.columns, coef);
  for (Index first = held; first < tile.features; first += held)
    squares.residual = pass(first, scratch, 1, coef + first).residual;
  // Only the last features have seen the whole residual.
  for (Index first = 0; first + held < tile.features; first += held) pass(first, scratch, 1, nullptr);
  return squares;
}

}  // namespace fastls
