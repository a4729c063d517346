#include "fastls/reduce/predict.hpp"

#include <atomic>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/census.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

// With so few targets, copying X into tiles would take longer than the products.
constexpr Index max_targets_in_place = 4;

// Shorter rows waste too much of a dot product on its sum.
constexpr Index min_dot_length = 16;

/// result += x coef, on `rows`.
void add_predictions(View result, const Table& x, Rows rows, View coef) {
  const bool in_place = rows.list == nullptr && coef.cols <= max_targets_in_place && x.columns == nullptr;
  if (const std::optional<View> columns = in_place ? as_view(x) : std::nullopt) {
    // The hardware follows only a few columns at once.
    for (Index j = 0; j < x.cols; j += line_doubles) {
      const Index count = std::min(line_doubles, x.cols - j);
      add_product(result, 1, columns->block(rows.first, j, rows.count, count), coef.row_range(j, count));
    }
    return;
  }
  if (const std::optional<View> flipped =
          in_place && x.cols >= min_dot_length ? as_view(x.transposed()) : std::nullopt) {
    return add_dots(result, flipped->column_range(rows.first, rows.count), coef);
  }
  const Index tile_rows = std::min<Index>(rows.count, x.cols > 16 && coef.cols == 1 ? 64 : 256);
  const Matrix tile(tile_rows, std::min<Index>(x.cols, 96));
  for (Index i = 0; i < rows.count; i += tile_rows) {
    for (Index j = 0; j < x.cols; j += tile.cols) {
      const View block =
          tile.block(0, 0, std::min(tile_rows, rows.count - i), std::min(tile.cols, x.cols - j));
      load_block(x.column_range(j, block.cols), rows.range(i, block.rows), block);
      add_product(result.row_range(i, block.rows), 1, block, coef.row_range(j, block.cols));
    }
  }
}

}  // namespace

void predict(const Table& x, Rows rows, View coef, const double* intercept, bool nan_allowed, double* out) {
  const Index targets = coef.cols;
  const Index rows_per_task = targets > 16 || rows.count < 1024   ? 128
                              : rows.count < 16384 && x.cols > 16 ? 512
                                                                  : 2048;
  const bool direct = targets == 1 && rows.list == nullptr;
  std::atomic<bool> suspicious{false};
  const auto predict_range = [&](Index first, Index count) {
    const Rows part = rows.range(first, count);
    const Matrix sums = direct ? Matrix() : Matrix(count, targets);
    const View result = direct ? as_column(out + part.first, count) : View(sums);
    for (Index t = 0; t < targets; ++t) std::fill_n(result.column(t), count, intercept[t]);
    add_predictions(result, x, part, coef);
    if (targets > 0 && !(squared_norm(result.data, count) < infinity)) suspicious = true;
    for (Index i = 0; i < count && !direct; ++i) {
      for (Index t = 0; t < targets; ++t) out[part[i] * targets + t] = result(i, t);
    }
  };
  const double flops = 2.0 * rows.count * (x.cols + 1) * (targets + 8);
  parallel_ranges(rows.count, flops < min_parallel_flops ? 2048 : rows_per_task, flops, predict_range);
  if (suspicious) find_missing({x, {}, rows, {}, false, nan_allowed});
}

}  // namespace fastls
