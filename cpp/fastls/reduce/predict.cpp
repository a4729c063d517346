#include "fastls/reduce/predict.hpp"

#include <atomic>

#include "fastls/core/column_sums.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/census.hpp"
#include "fastls/reduce/row_predictor.hpp"

namespace fastls {
namespace {

// With so few targets, copying X into tiles would take longer than the products.
constexpr Index max_targets_in_place = 4;
// With so many, vectors run along the targets, as the result is laid out.
constexpr Index min_targets_in_lanes = 20;
// Longer columns lie too far apart for a product to read them side by side.
constexpr Index max_rows_in_place = 1024;
// Shorter rows waste too much of a dot product on its sum.
constexpr Index min_dot_length = 8;
// One target's rows of such lengths are too long to transpose, and too short for the hardware to fetch ahead.
constexpr Index min_row_length = 4, max_row_length = 512;

/// Calls `body(row, column, tile)` on tiles that cover x on `rows`.
template <class Body>
void for_each_tile(const Table& x, Rows rows, Index tile_rows, const Body& body) {
  const Matrix tile(std::min(rows.count, tile_rows), std::min<Index>(x.cols, 96));
  for (Index i = 0; i < rows.count; i += tile.rows) {
    for (Index j = 0; j < x.cols; j += tile.cols) {
      const View block =
          tile.block(0, 0, std::min(tile.rows, rows.count - i), std::min(tile.cols, x.cols - j));
      load_block(x.column_range(j, block.cols), rows.range(i, block.rows), block);
      body(i, j, block);
    }
  }
}

/// result += x coef, on `rows`.
void add_predictions(View result, const Table& x, Rows rows, View coef) {
  const bool in_place = coef.cols <= max_targets_in_place && x.columns == nullptr;
  if (const std::optional<View> columns = in_place ? as_view(x) : std::nullopt) {
    constexpr int together = 8;
    for (Index j = 0; j < x.cols; j += together) {
      const auto column_of = [&](Index c) { return &(*columns)(rows.first, j + c); };
      for (Index t = 0; t < coef.cols; ++t)
        add_columns<together>(result.column(t), rows.count, std::min<Index>(together, x.cols - j), column_of,
                              &coef(j, t));
    }
    return;
  }
  if (const std::optional<View> flipped =
          in_place && x.cols >= min_dot_length ? as_view(x.transposed()) : std::nullopt) {
    return add_dots(result, flipped->column_range(rows.first, rows.count), coef);
  }
  for_each_tile(x, rows, x.cols > 16 && coef.cols == 1 ? 64 : 256, [&](Index i, Index j, View tile) {
    add_product(result.row_range(i, tile.rows), 1, tile, coef.row_range(j, tile.cols));
  });
}

/// The same, with the columns cut into `parts` for threads to share.
void add_predictions(View result, const Table& x, Rows rows, View coef, Index parts) {
  if (parts == 1) return add_predictions(result, x, rows, coef);
  const Index step = round_up(ceil_div(x.cols, parts), line_doubles), targets = coef.cols;
  const Matrix shares = Matrix::zeros(rows.count, parts * targets);
  parallel_ranges(x.cols, step, min_parallel_flops, [&](Index first, Index count) {
    add_predictions(shares.column_range(first / step * targets, targets), x.column_range(first, count), rows,
                    coef.row_range(first, count));
  });
  for (Index j = 0; j < shares.cols; ++j)
    add_multiple(result.column(j % targets), 1, shares.column(j), rows.count);
}

/// Fills in `out` on `rows`, and returns whether the first target's predictions are finite.
bool predict_few(const Table& x, Rows rows, View coef, const double* intercept, Index parts, double* out) {
  const Index targets = coef.cols;
  const bool direct = targets == 1;
  const bool is_short = x.cols >= min_row_length && (x.cols <= max_row_length || x.dtype != Dtype::float64);
  if (RowPredictor predictor(x, {coef.data, intercept, 1});
      direct && parts == 1 && is_short && predictor.reads_rows_in_place()) {
    predictor.by_many(0, rows, [](Index) { return 0; }, out);
    return predictor.all_finite();
  }
  const Matrix sums = direct ? Matrix() : Matrix(rows.count, targets);
  const View result = direct ? as_column(out + rows.first, rows.count) : View(sums);
  for (Index t = 0; t < targets; ++t) std::fill_n(result.column(t), rows.count, intercept[t]);
  add_predictions(result, x, rows, coef, parts);
  for (Index i = 0; i < rows.count && !direct; ++i) {
    for (Index t = 0; t < targets; ++t) out[(rows.first + i) * targets + t] = result(i, t);
  }
  return targets == 0 || squared_norm(result.data, rows.count) < infinity;
}

}  // namespace

bool predict_serially(const Table& x, Rows rows, View coef_rows, const double* intercept, double* out) {
  const Index targets = coef_rows.rows;
  if (targets == 1) return predict_few(x, rows, as_column(coef_rows.data, x.cols), intercept, 1, out);
  const View result{out + rows.first * targets, targets, rows.count, targets};
  for (Index i = 0; i < rows.count; ++i) {
    for_each_vector(targets,
                    [&](Index t, auto load, auto store) { store(&result(t, i), load(intercept + t)); });
  }
  if (const std::optional<View> flipped = x.columns == nullptr ? as_view(x.transposed()) : std::nullopt) {
    add_product(result, 1, coef_rows, flipped->column_range(rows.first, rows.count));
  } else if (const std::optional<View> columns = x.rows <= max_rows_in_place ? as_view(x) : std::nullopt) {
    add_product(result, 1, coef_rows, transposed(columns->row_range(rows.first, rows.count)));
  } else {
    for_each_tile(x, rows, rows.count, [&](Index, Index j, View tile) {
      add_product(result, 1, coef_rows.column_range(j, tile.cols), transposed(tile));
    });
  }
  double mark = 0;
  for (Index i = 0; i < rows.count; ++i) mark += result(0, i);
  return std::isfinite(mark);
}

void predict(const Table& x, View coef, const double* intercept, bool nan_allowed, double* out) {
  const Rows rows{0, x.rows};
  const Index targets = coef.cols;
  const double flops = 2.0 * rows.count * (x.cols + 1) * (targets + 8);
  // Transposing the coefficients must be worth it.
  const bool many = targets >= min_targets_in_lanes && rows.count >= 32;
  const Matrix coef_rows = many ? Matrix::transpose_of(coef) : Matrix();
  const bool by_columns = x.columns != nullptr || std::abs(x.row_stride) < std::abs(x.column_stride);
  const Index step = many ? 48
                     : by_columns || flops < min_parallel_flops
                         ? 2048
                         : std::clamp<Index>(32768 / (x.cols + 1) / 64 * 64, 64, 2048);
  constexpr Index wanted_tasks = 32, min_part_columns = 32;
  const Index tasks = std::min<Index>(wanted_tasks, Index(2 * flops / min_parallel_flops));
  const Index parts = std::max<Index>(
      std::min(tasks / ceil_div(std::max<Index>(rows.count, 1), step), x.cols / min_part_columns), 1);
  std::atomic<bool> suspicious{false};
  parallel_ranges(rows.count, step, flops, [&](Index first, Index count) {
    const Rows part = rows.range(first, count);
    if (!(many ? predict_serially(x, part, coef_rows, intercept, out)
               : predict_few(x, part, coef, intercept, parts, out)))
      suspicious = true;
  });
  if (suspicious) find_missing({x, {}, rows, {}, false, nan_allowed});
}

}  // namespace fastls
