/// Predicts runs of rows, with so little to set up that no member of a stack is too small.
#pragma once

#include "fastls/core/lanes.hpp"
#include "fastls/core/products.hpp"
#include "fastls/many/predict_members.hpp"
#include "fastls/reduce/load.hpp"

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
    if (copies_.data == nullptr) copies_ = Matrix(x_.cols, tile_rows);
    for_each_tile(offset, rows, [&](Index first, View tile) {
      load_block(Table::of(tile).transposed(), {0, tile.cols}, copies_.column_range(0, tile.rows));
      multiply<double>(
          rows.range(first, tile.rows),
          [this](Index i) { return reinterpret_cast<const char*>(copies_.column(i)); },
          [&](Index i) { return fit_of(first + i); }, out);
    });
  }

  /// Of rows that are not listed.
  FASTLS_INLINE void by_one(Index offset, Rows rows, Index fit, double* out) {
    const Index targets = fits_.targets, features = x_.cols;
    // Beyond this a product of matrices repays its setting up.
    const bool is_light = targets <= 2 * width || features <= 16;
    if (is_light && (has_rows_of<double>(Dtype::float64) || has_rows_of<float>(Dtype::float32)))
      return by_many(offset, rows, [fit](Index) { return fit; }, out);
    if (x_.columns == nullptr && rows.count * features * targets <= max_scalar_products)
      return one_at_a_time(offset, rows, fit, out);
    const View coef{const_cast<double*>(fits_.coef) + fit * features * targets, targets, features, targets};
    const double* const intercept = fits_.intercept + fit * targets;
    Table member = x_;
    member.data += offset;
    const std::optional<View> columns = as_view(member), flipped = as_view(member.transposed());
    for (Index first = rows.first, end = first + rows.count; first < end; first += tile_rows) {
      const Index count = std::min(tile_rows, end - first);
      const View results{out + first * targets, targets, count, targets};
      for (Index i = 0; i < count && targets > 1; ++i) {
        for_each_vector(targets,
                        [&](Index t, auto load, auto store) { store(&results(t, i), load(intercept + t)); });
      }
      const auto add = [&](View tile) {
        if (targets > 1) return add_product(results, 1, coef, transposed(tile));
        std::fill_n(results.data, count, *intercept);
        add_product(as_column(results.data, count), 1, tile, {coef.data, 1, 0});
      };
      if (columns) {
        add(columns->row_range(first, count));
      } else if (targets > 1 && x_.columns == nullptr && flipped) {
        add_product(results, 1, coef, flipped->column_range(first, count));
      } else {
        for_each_tile(offset, {first, count}, [&](Index, View tile) { add(tile); });
      }
      for_each_vector(count * targets, [&](Index i, auto load, auto) { note(load(results.data + i)); });
    }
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

  template <class Body>
  void for_each_tile(Index offset, Rows rows, const Body& body) {
    if (tile_.data == nullptr) tile_ = Matrix(tile_rows, x_.cols);
    Table member = x_;
    member.data += offset;
    for (Index first = 0; first < rows.count; first += tile_rows) {
      const View tile = tile_.row_range(0, std::min(tile_rows, rows.count - first));
      load_block(member, rows.range(first, tile.rows), tile);
      body(first, tile);
    }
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
