#include "fastls/reduce/load.hpp"

#include <cstdlib>

#include "fastls/core/lanes.hpp"

namespace fastls {
namespace {

constexpr int width = Lanes::width;

struct Transform {
  const double *scale, *shift;

  struct OfColumn {
    Lanes scale, shift;
    FASTLS_INLINE Lanes operator()(Lanes values) const { return multiply_subtract(values, scale, shift); }
  };
  FASTLS_INLINE OfColumn operator[](Index j) const {
    return {Lanes::all(scale != nullptr ? scale[j] : 1), Lanes::all(shift != nullptr ? shift[j] : 0)};
  }
};

/// `upcoming` is where the caller reads next, fetched while this column is copied.
template <class T>
void load_contiguous(const char* source, const char* upcoming, Index count, double* out,
                     Transform::OfColumn transform) {
  Index i = 0;
  for (; i + width <= count; i += width) {
    prefetch(upcoming + i * sizeof(T));
    transform(Lanes::convert<T>(source + i * sizeof(T))).store(out + i);
  }
  if (i < count) transform(Lanes::convert<T>(source + i * sizeof(T), count - i)).store(out + i);
}

template <class T>
void load_scattered(const Column& column, Rows rows, double* out, Transform::OfColumn transform) {
  if (rows.list != nullptr) {
    for (Index i = 0; i < rows.count; ++i)
      out[i] = read<T>(column.data + rows.list[rows.first + i] * column.stride);
  } else {
    for (Index i = 0; i < rows.count; ++i) out[i] = read<T>(column.data + (rows.first + i) * column.stride);
  }
  std::fill(out + rows.count, out + round_up(rows.count, width), 0.0);
  for (Index i = 0; i < rows.count; i += width) transform(Lanes::load(out + i)).store(out + i);
}

void load_sparse(const SparseColumn& column, Rows rows, double* out, Transform::OfColumn transform) {
  std::fill_n(out, round_up(rows.count, width), 0.0);
  if (rows.list != nullptr) {
    for (Index i = 0; i < rows.count; ++i) out[i] = column[rows[i]];
  } else {
    const Index end = rows.first + rows.count;
    for (Index entry = column.seek(rows.first); entry < column.count && column.rows[entry] < end; ++entry)
      out[column.rows[entry] - rows.first] = column.values[entry];
  }
  for (Index i = 0; i < rows.count; i += width) transform(Lanes::load(out + i)).store(out + i);
}

/// For rows that are contiguous: transposes squares in registers.
template <class T>
void load_transposing(const Table& table, Rows rows, View out, Transform transform) {
  // The hardware does not foresee several short rows read side by side.
  const Index row_bytes = table.cols * Index(sizeof(T));
  const Index ahead = round_up(ceil_div(4096, row_bytes), width) * table.row_stride;
  const Index cols = table.cols, stride = out.stride;
  for (Index i = 0; i < rows.count; i += width) {
    const char* starts[width];
    if (rows.list == nullptr && i + width <= rows.count) {
      FASTLS_UNROLL for (int r = 0; r < width; ++r) starts[r] =
          table.data + (rows.first + i + r) * table.row_stride;
    } else {
      for (int r = 0; r < width; ++r)
        starts[r] = table.data + rows[std::min(i + r, rows.count - 1)] * table.row_stride;
    }
    const auto copy_square = [&](Index j, Index count) FASTLS_INLINE_LAMBDA {
      Lanes square[width];
      FASTLS_UNROLL for (int r = 0; r < width; ++r) {
        prefetch(starts[r] + j * sizeof(T) + ahead);
        square[r] = Lanes::convert<T>(starts[r] + j * sizeof(T), count);
      }
      transpose(square);
      double* target = out.data + i + j * stride;
      FASTLS_UNROLL for (int c = 0; c < width; ++c) {
        if (c < count) transform[j + c](square[c]).store(target + c * stride);
      }
    };
    Index j = 0;
    for (; j + width <= cols; j += width) copy_square(j, width);
    if (j < cols) copy_square(j, cols - j);
  }
}

}  // namespace

void load_block(const Table& table, Rows rows, View out, const double* scale, const double* shift) {
  const Transform transform{scale, shift};
  if (table.columns == nullptr && table.cols > 1) {
    const bool loaded = visit(table.dtype, [&](auto zero) {
      if (table.column_stride != sizeof(zero)) return false;
      load_transposing<decltype(zero)>(table, rows, out, transform);
      return true;
    });
    if (loaded) return;
  }
  // Strided rows are taken a few at a time, so that their cache lines last for all the columns.
  const bool across = table.columns == nullptr && table.cols > 1 &&
                      std::abs(table.column_stride) < std::abs(table.row_stride);
  const Index step = across ? 32 : rows.count;
  for (Index first = 0; first < rows.count; first += step) {
    const Rows part = rows.range(first, std::min(step, rows.count - first));
    for (Index j = 0; j < table.cols; ++j) {
      const Column column = table.column(j);
      if (column.sparse != nullptr) {
        load_sparse(*column.sparse, part, &out(first, j), transform[j]);
        continue;
      }
      visit(column.dtype, [&](auto zero) {
        using T = decltype(zero);
        if (column.stride != sizeof(T) || part.list != nullptr)
          return load_scattered<T>(column, part, &out(first, j), transform[j]);
        const bool last = j + 1 == table.cols;
        const Column next = table.column(last ? 0 : j + 1);
        load_contiguous<T>(column.data + part.first * column.stride,
                           next.data + (part.first + last * part.count) * next.stride, part.count,
                           &out(first, j), transform[j]);
      });
    }
  }
}

}  // namespace fastls
