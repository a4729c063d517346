/// Predicts runs of rows, with so little to set up that no member of a stack is too small.
#pragma once

#include "fastls/core/lanes.hpp"

#include "fastls/reduce/load.hpp"
#include "fastls/reduce/predict.hpp"

namespace fastls {

class RowPredictor {
 public:
  // Rows that must be copied are taken this many at a time.
  static constexpr Index tile_rows = 128;

  RowPredictor(const Table& x, Coefficients coefficients) : x_(x), fits_(coefficients) {}

  /// Predicts rows[i], of the member that starts `offset` bytes into x, by the fit numbered fit_of(i).
  template <class FitOf>
  FASTLS_INLINE void by_many(Index offset, Rows rows, const FitOf& fit_of, double* out) {
    const auto in_place = [start = x_.data + offset, stride = x_.row_stride, rows](Index i) {
      return start + rows[i] * stride;
    };
    if (has_rows_of<double>(Dtype::float64)) return multiply<double>(rows, in_place, fit_of, out);
    if (has_rows_of<float>(Dtype::float32)) return multiply<float>(rows, in_place, fit_of, out);
    if (tile_.data == nullptr) tile_ = Matrix(tile_rows, x_.cols), copies_ = Matrix(x_.cols, tile_rows);
    Table member = x_;
    member.data += offset;
    for (Index first = 0; first < rows.count; first += tile_rows) {
      const Rows part = rows.range(first, std::min(tile_rows, rows.count - first));
      const View tile = tile_.row_range(0, part.count);
      load_block(member, part, tile);
      load_block(Table::of(tile).transposed(), {0, tile.cols}, copies_.column_range(0, tile.rows));
      multiply<double>(
          part, [this](Index i) { return reinterpret_cast<const char*>(copies_.column(i)); },
          [&](Index i) { return fit_of(first + i); }, out);
    }
  }

  /// Of rows that are not listed.
  FASTLS_INLINE void by_one(Index offset, Rows rows, Index fit, double* out) {
    const Index targets = fits_.targets, features = x_.cols;
    // Beyond this a product of matrices repays its setting up.
    const bool is_light = targets <= 2 * width || features <= 16;
    if (is_light && reads_rows_in_place()) return by_many(offset, rows, [fit](Index) { return fit; }, out);
    if (x_.columns == nullptr && rows.count * features * targets <= max_scalar_products)
      return one_at_a_time(offset, rows, fit, out);
    const View coef{const_cast<double*>(fits_.coef) + fit * features * targets, targets, features, targets};
    Table member = x_;
    member.data += offset;
    for (Index first = 0; first < rows.count; first += tile_rows) {
      const Rows part = rows.range(first, std::min(tile_rows, rows.count - first));
      if (!predict_serially(member, part, coef, fits_.intercept + fit * targets, out))
        note(Lanes::all(infinity));
    }
  }

  bool reads_rows_in_place() const {
    return has_rows_of<double>(Dtype::float64) || has_rows_of<float>(Dtype::float32);
  }
  bool all_finite() const { return marks_.sum() == 0; }

 private:
  static constexpr int width = Lanes::width, height = 4;
  // Copying a member with no more than this into a tile would take longer than its products.
  static constexpr Index max_scalar_products = 128;

  template <class T>
  bool has_rows_of(Dtype dtype) const {
    return x_.columns == nullptr && x_.dtype == dtype && x_.column_stride == sizeof(T);
  }
  FASTLS_INLINE void note(Lanes values) { marks_ = marks_ | (values - values); }

  void one_at_a_time(Index offset, Rows rows, Index fit, double* out) {
    const Index features = x_.cols, targets = fits_.targets, stride = x_.column_stride;
    const double *const coef = fits_.coef + fit * features * targets, *const intercept =
                                                                          fits_.intercept + fit * targets;
    double mark = 0;
    visit(x_.dtype, [&](auto zero) {
      for (Index t = 0; t < targets; ++t) {
        for (Index i = rows.first; i < rows.first + rows.count; ++i) {
          const char* const row = x_.data + offset + i * x_.row_stride;
          double sum = intercept[t];
          for (Index j = 0; j < features; ++j)
            sum += read<decltype(zero)>(row + j * stride) * coef[j * targets + t];
          out[i * targets + t] = sum, mark += sum - sum;
        }
      }
    });
    note(Lanes::all(mark));
  }

  /// Takes several rows at a time, whose sums overlap.
  template <class T, class RowOf, class FitOf>
  FASTLS_INLINE void multiply(Rows rows, const RowOf& row_of, const FitOf& fit_of, double* out) {
    const auto take = [&](Index first, Index count) FASTLS_INLINE_LAMBDA {
      const char* starts[height];
      Index fits[height];
      FASTLS_UNROLL for (int r = 0; r < height; ++r) {
        const Index i = first + std::min<Index>(r, count - 1);
        starts[r] = row_of(i), fits[r] = fit_of(i);
      }
      fits_.targets == 1 ? along_columns<T>(starts, fits, rows.range(first, count), out)
                         : along_targets<T>(starts, fits, rows.range(first, count), out);
    };
    Index i = 0;
    for (; i + height <= rows.count; i += height) take(i, height);
    if (i < rows.count) take(i, rows.count - i);
  }

  template <class T>
  FASTLS_INLINE void along_columns(const char* const* starts, const Index* fits, Rows rows, double* out) {
    const Index features = x_.cols;
    Lanes sums[height];
    double values[height];
    FASTLS_UNROLL for (int r = 0; r < height; ++r) {
      sums[r] = Lanes::zero(), values[r] = fits_.intercept != nullptr ? fits_.intercept[fits[r]] : 0;
    }
    for_each_vector(features, [&](Index j, auto load, auto) FASTLS_INLINE_LAMBDA {
      const Index count = std::min<Index>(features - j, width);
      FASTLS_UNROLL for (int r = 0; r < height; ++r) {
        const char* const source = starts[r] + j * sizeof(T);
        prefetch(source + ahead_);
        sums[r] = multiply_add(Lanes::convert<T>(source, count), load(fits_.coef + fits[r] * features + j),
                               sums[r]);
      }
    });
    add_four_sums(values, sums[0], sums[1], sums[2], sums[3]);
    note((sums[0] + sums[1]) + (sums[2] + sums[3]));
    if (rows.list == nullptr && rows.count == height)
      return void(std::memcpy(out + rows.first, values, sizeof(values)));
    for (Index r = 0; r < rows.count; ++r) out[rows[r]] = values[r];
  }

  template <class T>
  FASTLS_INLINE void along_targets(const char* const* starts, const Index* fits, Rows rows, double* out) {
    const Index features = x_.cols, targets = fits_.targets;
    for_each_vector(targets, [&](Index t, auto load, auto store) FASTLS_INLINE_LAMBDA {
      Lanes sums[height];
      FASTLS_UNROLL for (int r = 0; r < height; ++r) sums[r] =
          fits_.intercept != nullptr ? load(fits_.intercept + fits[r] * targets + t) : Lanes::zero();
      for (Index j = 0; j < features; ++j) {
        prefetch(starts[0] + ahead_ + j * height * sizeof(T));
        FASTLS_UNROLL for (int r = 0; r < height; ++r) sums[r] =
            multiply_add(Lanes::all(read<T>(starts[r] + j * sizeof(T))),
                         load(fits_.coef + (fits[r] * features + j) * targets + t), sums[r]);
      }
      Lanes total = Lanes::zero();
      FASTLS_UNROLL for (int r = 0; r < height; ++r) {
        if (r < rows.count) store(out + rows[r] * targets + t, sums[r]), total += sums[r];
      }
      note(total);
    });
  }

  const Table x_;
  const Coefficients fits_;
  // The hardware does not foresee several short rows read side by side.
  const Index ahead_ = round_up(ceil_div(4096, std::abs(x_.row_stride) + 1), height) * x_.row_stride;
  Matrix tile_, copies_;
  Lanes marks_ = Lanes::zero();  // NaN where a prediction was not finite.
};

}  // namespace fastls
