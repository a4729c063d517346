#include "fastls/core/products.hpp"

#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {
namespace {

constexpr int width = Lanes::width;
constexpr bool roomy = vector_registers >= 32;

// A tile of dot products streams 4 columns past these, which stay in the first-level cache.
constexpr int streamed = 4, held = roomy ? 6 : 3;

// A product's tile has this many vectors of rows, and columns.
constexpr int tile_vectors = roomy ? 4 : 3, tile_columns = roomy ? 6 : 4;

template <int Streamed, int Held>
void dots_tile(double* c, Index c_stride, const double* a, Index a_stride, const double* b, Index b_stride,
               Index rows) {
  Lanes sums[Held][Streamed];
  FASTLS_UNROLL for (int j = 0; j < Held; ++j) {
    FASTLS_UNROLL for (int i = 0; i < Streamed; ++i) sums[j][i] = Lanes::zero();
  }
  for_each_vector(rows, [&](Index row, auto load, auto) FASTLS_INLINE_LAMBDA {
    Lanes right[Held];
    FASTLS_UNROLL for (int j = 0; j < Held; ++j) right[j] = load(b + row + j * b_stride);
    FASTLS_UNROLL for (int i = 0; i < Streamed; ++i) {
      const Lanes left = in_register(load(a + row + i * a_stride));
      FASTLS_UNROLL for (int j = 0; j < Held; ++j) sums[j][i] = multiply_add(left, right[j], sums[j][i]);
    }
  });
  FASTLS_UNROLL for (int j = 0; j < Held; ++j) {
    if constexpr (Streamed == 4) {
      add_four_sums(c + j * c_stride, sums[j][0], sums[j][1], sums[j][2], sums[j][3]);
    } else {
      FASTLS_UNROLL for (int i = 0; i < Streamed; ++i) c[i + j * c_stride] += sums[j][i].sum();
    }
  }
}

template <int Size>
void diagonal_tile(View c, View a) {
  Lanes sums[Size][Size];
  FASTLS_UNROLL for (int j = 0; j < Size; ++j) {
    FASTLS_UNROLL for (int i = j; i < Size; ++i) sums[j][i] = Lanes::zero();
  }
  for_each_vector(a.rows, [&](Index row, auto load, auto) FASTLS_INLINE_LAMBDA {
    Lanes values[Size];
    FASTLS_UNROLL for (int i = 0; i < Size; ++i) {
      values[i] = load(&a(row, i));
      FASTLS_UNROLL for (int j = 0; j <= i; ++j) sums[j][i] = multiply_add(values[i], values[j], sums[j][i]);
    }
  });
  FASTLS_UNROLL for (int j = 0; j < Size; ++j) {
    FASTLS_UNROLL for (int i = j; i < Size; ++i) c(i, j) += sums[j][i].sum();
  }
}

void add_gram_serially(View lower, View a) {
  for (Index j = 0; j < lower.cols; j += held) {
    const Index size = std::min<Index>(held, lower.cols - j), below = lower.rows - j - size;
    const View panel = a.column_range(j, size);
    with_constant<held>(size,
                        [&](auto order) { diagonal_tile<order>(lower.block(j, j, size, size), panel); });
    add_dots(lower.block(j + size, j, below, size), a.column_range(j + size, below), panel);
  }
}

/// The last vector of rows has `last_rows` of them, when Partial.
template <int Vectors, int Columns, bool Partial>
void product_tile(double* c, Index c_stride, double factor, const double* a, Index a_stride, Operand b,
                  Index depth, Index last_rows) {
  const auto load = [last_rows](const double* source, int v) FASTLS_INLINE_LAMBDA {
    return Partial && v == Vectors - 1 ? Lanes::load_first(source + v * width, last_rows)
                                       : Lanes::load(source + v * width);
  };
  Lanes sums[Columns][Vectors];
  FASTLS_UNROLL for (int j = 0; j < Columns; ++j) {
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) sums[j][v] = Lanes::zero();
  }
  for (Index k = 0; k < depth; ++k, a += a_stride, b.data += b.row_stride) {
    Lanes left[Vectors];
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) left[v] = load(a, v);
    FASTLS_UNROLL for (int j = 0; j < Columns; ++j) {
      const Lanes right = Lanes::all(b(0, j));
      FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) sums[j][v] = multiply_add(left[v], right, sums[j][v]);
    }
  }
  FASTLS_UNROLL for (int j = 0; j < Columns; ++j, c += c_stride) {
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Lanes result = multiply_add(Lanes::all(factor), sums[j][v], load(c, v));
      Partial&& v == Vectors - 1 ? result.store_first(c + v * width, last_rows) : result.store(c + v * width);
    }
  }
}

template <int Vectors, bool Partial>
void product_strip(View c, double factor, View a, Operand b) {
  for (Index j = 0; j < c.cols; j += tile_columns) {
    with_constant<tile_columns>(c.cols - j, [&](auto columns) {
      product_tile<Vectors, columns, Partial>(c.column(j), c.stride, factor, a.data, a.stride, b.from(0, j),
                                              a.cols, c.rows - (Vectors - 1) * width);
    });
  }
}

}  // namespace

void add_dots(View c, View a, View b) {
  for (Index j = 0; j < c.cols; j += held) {
    with_constant<held>(c.cols - j, [&](auto columns) {
      constexpr int held_now = columns;
      for (Index i = 0; i < c.rows; i += streamed) {
        with_constant<streamed>(c.rows - i, [&](auto rows) {
          dots_tile<rows, held_now>(&c(i, j), c.stride, a.column(i), a.stride, b.column(j), b.stride, a.rows);
        });
      }
    });
  }
}

void add_dots_in_parallel(View c, View a, View b) {
  parallel_ranges(c.rows, 48, 2.0 * c.rows * a.rows * (c.cols + 8), [&](Index first, Index count) {
    add_dots(c.row_range(first, count), a.column_range(first, count), b);
  });
}

void add_gram(View lower, View a) {
  // The streamed columns of a band stay in the second-level cache. Narrower ones give many cores a task each.
  const Index band = lower.rows > 480 ? 96 : 48;
  if (lower.rows <= 144) return add_gram_serially(lower, a);
  Array<std::pair<Index, Index>> corners;
  for (Index top = 0; top < lower.rows; top += band) {
    for (Index left = 0; left <= top && left < lower.cols; left += band) corners.emplace_back(top, left);
  }
  parallel_for(length(corners), double(a.rows) * lower.rows * lower.cols, [&](Index task) {
    const auto [top, left] = corners[task];
    const View block =
        lower.block(top, left, std::min(band, lower.rows - top), std::min(band, lower.cols - left));
    const View columns = a.column_range(top, block.rows);
    top == left ? add_gram_serially(block, columns)
                : add_dots(block, columns, a.column_range(left, block.cols));
  });
}

void add_product(View c, double factor, View a, Operand b) {
  if (c.cols == 0) return;  // An empty b may have no address.
  // A strip of a, this deep, stays in the first-level cache.
  constexpr Index max_depth = 96, strip = tile_vectors * width;
  for (Index k = 0; k < a.cols; k += max_depth) {
    const Index depth = std::min(max_depth, a.cols - k);
    Index i = 0;
    for (; i + strip <= c.rows; i += strip) {
      product_strip<tile_vectors, false>(c.row_range(i, strip), factor, a.block(i, k, strip, depth),
                                         b.from(k, 0));
    }
    if (const Index rest = c.rows - i; rest > 0) {
      with_constant<tile_vectors>(ceil_div(rest, width), [&](auto vectors) {
        product_strip<vectors, true>(c.row_range(i, rest), factor, a.block(i, k, rest, depth), b.from(k, 0));
      });
    }
  }
}

}  // namespace fastls
