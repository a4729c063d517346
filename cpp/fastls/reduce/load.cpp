#include "fastls/reduce/load.hpp"

#include <cstdlib>

#include "fastls/core/lanes.hpp"

namespace fastls {
namespace {

constexpr int width = Lanes::width;

class Transform {
 public:
  // A null array is read as one constant, by masking its index to 0: that takes no branch.
  Transform(const double* scale, const double* shift)
      : scale_(scale != nullptr ? scale : &identity[0]),
        shift_(shift != nullptr ? shift : &identity[1]),
        scale_mask_(scale != nullptr ? -1 : 0),
        shift_mask_(shift != nullptr ? -1 : 0) {}

  Transform from(Index j) const {
    return {scale_mask_ ? scale_ + j : nullptr, shift_mask_ ? shift_ + j : nullptr};
  }

  struct OfColumn {
    Lanes scale, shift;
    FASTLS_INLINE Lanes operator()(Lanes values) const { return multiply_subtract(values, scale, shift); }
  };
  FASTLS_INLINE OfColumn operator[](Index j) const {
    return {Lanes::all(scale_[j & scale_mask_]), Lanes::all(shift_[j & shift_mask_])};
  }

 private:
  static constexpr double identity[] = {1, 0};
  const double *scale_, *shift_;
  Index scale_mask_, shift_mask_;
};

/// `upcoming` is where the caller reads next, fetched while this column is copied.
template <class T>
FASTLS_INLINE void load_contiguous(const char* source, const char* upcoming, Index count, double* out,
                                   Transform::OfColumn transform) {
  Index i = 0;
  for (; i + width <= count; i += width) {
    prefetch(upcoming + i * sizeof(T));
    transform(Lanes::convert<T>(source + i * sizeof(T))).store(out + i);
  }
  if (i < count) transform(Lanes::convert<T>(source + i * sizeof(T), count - i)).store(out + i);
}

/// The values at `start` plus each of `offsets`.
template <class T>
FASTLS_INLINE Lanes gather(const char* start, const Index (&offsets)[width]) {
  // Compilers build this in registers.
  double values[width];
  FASTLS_UNROLL for (int r = 0; r < width; ++r) values[r] = read<T>(start + offsets[r]);
  Lanes result;
  std::memcpy(&result.packet, values, sizeof(values));
  return result;
}

/// For any strides. Goes along the rows, so that their cache lines serve all the columns.
template <class T>
void load_scattered(const Table& table, Rows rows, View out, const Transform transform) {
  const Index row_stride = table.row_stride, column_stride = table.column_stride, cols = table.cols;
  const Index ahead = cols > 1 && rows.list == nullptr ? 2 * width * row_stride : 0;
  const auto copy_rows = [&](Index i, const char* start, const Index(&offsets)[width]) FASTLS_INLINE_LAMBDA {
    for (Index j = 0; j < cols; ++j, start += column_stride) {
      if (ahead != 0)
        prefetch(start + ahead + (2 * j % width) * row_stride),
            prefetch(start + ahead + ((2 * j + 1) % width) * row_stride);
      transform[j](gather<T>(start, offsets)).store(out.data + i + j * out.stride);
    }
  };
  Index i = 0, offsets[width];
  if (rows.list == nullptr) {
    FASTLS_UNROLL for (int r = 0; r < width; ++r) offsets[r] = r * row_stride;
    for (; i + width <= rows.count; i += width)
      copy_rows(i, table.data + (rows.first + i) * row_stride, offsets);
  }
  for (; i < rows.count; i += width) {
    FASTLS_UNROLL for (int r = 0; r < width; ++r) offsets[r] =
        rows[std::min(i + r, rows.count - 1)] * row_stride;
    copy_rows(i, table.data, offsets);
  }
}

/// A column in parts becomes a plain one if the rows lie in one part.
FASTLS_INLINE Column narrowed(const Column& column, Rows rows) {
  if (column.parts == nullptr || rows.list != nullptr) return column;
  const ColumnPart& part = column.part_of(rows.first);
  return rows.first + rows.count <= part.end ? column.within(part) : column;
}

template <class T>
void load_parts(const Column& column, Rows rows, double* out, Transform::OfColumn transform) {
  const ColumnPart* part = column.parts;
  for (Index i = 0; i < rows.count; ++i) {
    const Index row = rows[i];
    if (row < part->first || row >= part->end) part = &column.part_of(row);
    out[i] = read<T>(part->data + (row - part->first) * column.stride);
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

// Rows are transposed this many columns at a time.
constexpr int strip = std::min(width, 4);

#if defined(EIGEN_VECTORIZE_AVX512)
/// Up to four values, by a narrow load that seldom straddles two cache lines.
template <class T>
FASTLS_INLINE __m256d load_four(const char* source, Index count) {
  const auto mask = __mmask8((1u << count) - 1);
  if constexpr (std::is_same_v<T, double>) {
    return _mm256_maskz_loadu_pd(mask, source);
  } else if constexpr (std::is_same_v<T, float>) {
    return _mm256_cvtps_pd(_mm_maskz_loadu_ps(mask, source));
  } else if constexpr (sizeof(T) == 8) {
    const __m256i values = _mm256_maskz_loadu_epi64(mask, source);
    return std::is_signed_v<T> ? _mm256_cvtepi64_pd(values) : _mm256_cvtepu64_pd(values);
  } else if constexpr (sizeof(T) == 4) {
    const __m128i values = _mm_maskz_loadu_epi32(mask, source);
    return std::is_signed_v<T> ? _mm256_cvtepi32_pd(values) : _mm256_cvtepu32_pd(values);
  } else if constexpr (sizeof(T) == 2) {
    const __m128i values = _mm_maskz_loadu_epi16(mask, source);
    return _mm256_cvtepi32_pd(std::is_signed_v<T> ? _mm_cvtepi16_epi32(values) : _mm_cvtepu16_epi32(values));
  } else {
    const __m128i values = _mm_maskz_loadu_epi8(mask, source);
    return _mm256_cvtepi32_pd(std::is_signed_v<T> ? _mm_cvtepi8_epi32(values) : _mm_cvtepu8_epi32(values));
  }
}
#endif

/// Reads `count` columns of the rows that start at `start` plus each of `offsets`.
template <class T>
FASTLS_INLINE void load_strip(const char* start, const Index (&offsets)[width], Index count,
                              Lanes (&columns)[strip]) {
#if defined(EIGEN_VECTORIZE_AVX512)
  const auto two_rows = [&](int r) FASTLS_INLINE_LAMBDA {
    return in_register({_mm512_insertf64x4(_mm512_castpd256_pd512(load_four<T>(start + offsets[r], count)),
                                           load_four<T>(start + offsets[r + 2], count), 1)})
        .packet;
  };
  const __m512d a = two_rows(0), b = two_rows(1), c = two_rows(4), d = two_rows(5);
  const __m512d even[] = {_mm512_unpacklo_pd(a, b), _mm512_unpacklo_pd(c, d)};
  const __m512d odd[] = {_mm512_unpackhi_pd(a, b), _mm512_unpackhi_pd(c, d)};
  columns[0] = {_mm512_shuffle_f64x2(even[0], even[1], 0x88)};
  columns[1] = {_mm512_shuffle_f64x2(odd[0], odd[1], 0x88)};
  columns[2] = {_mm512_shuffle_f64x2(even[0], even[1], 0xdd)};
  columns[3] = {_mm512_shuffle_f64x2(odd[0], odd[1], 0xdd)};
#else
  FASTLS_UNROLL for (int r = 0; r < width; ++r) columns[r] =
      in_register(Lanes::convert<T>(start + offsets[r], count));
  transpose(columns);
#endif
}

/// For rows that are contiguous: transposes them in registers.
template <class T>
void load_transposing(const Table& table, Rows rows, View out, const Transform transform) {
  const Index cols = table.cols, stride = out.stride, row_stride = table.row_stride;
  constexpr Index item = sizeof(T), per_line = cache_line / item;
  // The hardware does not foresee several short rows read side by side.
  const Index rows_ahead = round_up(ceil_div(8192, cols * item), width);
  const auto copy_rows = [&](Index i, const char* start, const Index(&offsets)[width],
                             Index ahead) FASTLS_INLINE_LAMBDA {
    const auto copy_strip = [&](Index j, Index count) FASTLS_INLINE_LAMBDA {
      Lanes columns[strip];
      load_strip<T>(start + j * item, offsets, count, columns);
      if (j % per_line == 0 && ahead != 0) {
        FASTLS_UNROLL for (int r = 0; r < width; ++r) prefetch(start + j * item + ahead + offsets[r]);
      }
      FASTLS_UNROLL for (int c = 0; c < strip; ++c) {
        if (c < count) transform[j + c](columns[c]).store(out.data + i + (j + c) * stride);
      }
    };
    Index j = 0;
    for (; j + strip <= cols; j += strip) copy_strip(j, strip);
    if (j < cols) copy_strip(j, cols - j);
  };

  Index i = 0, offsets[width];
  if (rows.list == nullptr) {
    FASTLS_UNROLL for (int r = 0; r < width; ++r) offsets[r] = r * row_stride;
    constexpr Index cached_bytes = 48 * 1024;
    const Index ahead = table.rows * std::abs(row_stride) > cached_bytes ? rows_ahead * row_stride : 0;
    constexpr int max_unrolled = std::is_floating_point_v<T> ? 3 * strip : strip;
    if (cols <= max_unrolled) {
      // With the columns' constants kept in registers.
      with_constant<max_unrolled>(cols, [&](auto constant) FASTLS_INLINE_LAMBDA {
        constexpr int count = constant;
        Transform::OfColumn transforms[count];
        FASTLS_UNROLL for (int c = 0; c < count; ++c) transforms[c] = transform[c];
        for (const char* start = table.data + rows.first * row_stride; i + width <= rows.count;
             i += width, start += width * row_stride) {
          FASTLS_UNROLL for (int j = 0; j < count; j += strip) {
            // The last strip overlaps the one before, which takes no mask.
            const int first = std::max(std::min(j, count - strip), 0);
            Lanes columns[strip];
            load_strip<T>(start + first * item, offsets, std::min(count, strip), columns);
            FASTLS_UNROLL for (int c = j; c < j + strip; ++c) {
              if (c >= count) continue;
              prefetch(start + ahead + offsets[c * width / count] + c * width % count * item);
              transforms[c](columns[c - first]).store(out.data + i + c * stride);
            }
          }
        }
      });
    }
    for (; i + width <= rows.count; i += width)
      copy_rows(i, table.data + (rows.first + i) * row_stride, offsets, ahead);
  }
  for (; i < rows.count; i += width) {
    FASTLS_UNROLL for (int r = 0; r < width; ++r) {
      offsets[r] = rows[std::min(i + r, rows.count - 1)] * row_stride;
      const Index later = i + r + 4 * width;
      if (later >= rows.count) continue;
      const char* row = table.data + rows[later] * row_stride;
      for (Index j = 0; j < std::min(cols, 8 * per_line); j += per_line) prefetch(row + j * item);
      prefetch(row + cols * item - 1);
    }
    copy_rows(i, table.data, offsets, 0);
  }
}

}  // namespace

void load_block(const Table& table, Rows rows, View out, const double* scale, const double* shift) {
  const Transform transform{scale, shift};
  if (lies_by_rows(table)) {
    return visit(table.dtype, [&](auto zero) {
      using T = decltype(zero);
      (table.column_stride == sizeof(T) ? load_transposing<T> : load_scattered<T>)(table, rows, out,
                                                                                   transform);
    });
  }
  // Far enough ahead to cover memory's latency, running on into the next rows after the last column.
  const Index ahead = std::min(table.cols, ceil_div(1024, std::max<Index>(rows.count, 1)));
  const auto upcoming = [&](Index j) {
    return j + ahead < table.cols ? std::pair(j + ahead, rows.first)
                                  : std::pair(j + ahead - table.cols, rows.first + rows.count);
  };
  const bool loaded =
      table.columns == nullptr && rows.list == nullptr && visit(table.dtype, [&](auto zero) {
        constexpr Index item = sizeof(zero);
        if (table.row_stride != item) return false;
        for (Index j = 0; j < table.cols; ++j) {
          const auto [next, row] = upcoming(j);
          load_contiguous<decltype(zero)>(table.data + j * table.column_stride + rows.first * item,
                                          table.data + next * table.column_stride + row * item, rows.count,
                                          out.column(j), transform[j]);
        }
        return true;
      });
  for (Index j = 0; j < table.cols && !loaded; ++j) {
    const Column column = narrowed(table.column(j), rows);
    if (column.sparse != nullptr) {
      load_sparse(*column.sparse, rows, out.column(j), transform[j]);
      continue;
    }
    visit(column.dtype, [&](auto zero) {
      using T = decltype(zero);
      if (column.parts != nullptr) return load_parts<T>(column, rows, out.column(j), transform[j]);
      if (column.stride != sizeof(T) || rows.list != nullptr) {
        return load_scattered<T>({column.data, table.rows, 1, column.stride}, rows, out.column_range(j, 1),
                                 transform.from(j));
      }
      const std::pair<Index, Index> place = upcoming(j);
      const Column next = narrowed(table.column(place.first), rows);
      load_contiguous<T>(column.data + rows.first * column.stride, next.data + place.second * next.stride,
                         rows.count, out.column(j), transform[j]);
    });
  }
}

}  // namespace fastls
