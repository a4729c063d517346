#include "fastls/many/predict_members.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/predict.hpp"

namespace fastls {
namespace {

// Up to this many products, a member is predicted in place.
constexpr Index max_products_in_place = 128;

/// `value(j)` is the row's j-th. Returns 0 if the predictions are finite, and otherwise NaN.
template <class Value>
double predict_row(const Value& value, Index features, Index fit, Coefficients coefficients, double* out) {
  const Index targets = coefficients.targets;
  double poison = 0;
  for (Index t = 0; t < targets; ++t) {
    const double* coef = coefficients.coef + fit * features * targets + t;
    double sum = coefficients.intercept != nullptr ? coefficients.intercept[fit * targets + t] : 0;
    for (Index j = 0; j < features; ++j) sum += value(j) * coef[j * targets];
    out[t] = sum, poison += sum * 0;
  }
  return poison;
}

/// One X by each of `count` fits of one target, which is a product of matrices.
void predict_shared(const Dataset& data, Index count, Coefficients coefficients, double* out) {
  constexpr Index step = 256;
  const Index rows = data.rows.count, features = data.x.cols, tiles = ceil_div(rows, step);
  const View coef{const_cast<double*>(coefficients.coef), features, count, features},
      results{out, rows, count, rows};
  find_missing(data);
  parallel_for(tiles * ceil_div(count, step), 2.0 * rows * count * (features + 8), [&](Index task) {
    const Index top = task % tiles * step, left = task / tiles * step;
    const View result = results.block(top, left, std::min(step, rows - top), std::min(step, count - left));
    const Matrix tile(result.rows, features);
    load_block(data.x, {top, result.rows}, tile);
    for (Index i = 0; i < result.cols; ++i)
      std::fill_n(result.column(i), result.rows, coefficients.intercept[left + i]);
    add_product(result, 1, tile, coef.column_range(left, result.cols));
  });
}

/// For a member of so few values that a tile would cost more than its products. X must be one array.
void predict_in_place(const Dataset& data, Index fit, Coefficients coefficients, double* out) {
  const Table& x = data.x;
  const Index targets = coefficients.targets;
  double poison = 0;
  visit(x.dtype, [&](auto zero) {
    for (Index i = 0; i < x.rows; ++i) {
      const char* const row = x.data + i * x.row_stride;
      poison += predict_row([&](Index j) { return read<decltype(zero)>(row + j * x.column_stride); }, x.cols,
                            fit, coefficients, out + i * targets);
    }
  });
  if (poison != 0) find_missing(data);
}

}  // namespace

bool predict_each_row(const Table& x, Rows rows, Rows fits, Coefficients coefficients, double* out) {
  const Index targets = coefficients.targets, features = x.cols;
  const Matrix tile(std::min<Index>(rows.count, features > 32 ? 32 : 128), features);
  double poison = 0;
  for (Index first = 0; first < rows.count; first += tile.rows) {
    const Rows part = rows.range(first, std::min(tile.rows, rows.count - first));
    load_block(x, part, tile);
    for (Index i = 0; i < part.count; ++i) {
      poison += predict_row([&](Index j) { return tile(i, j); }, features, fits[first + i], coefficients,
                            out + part[i] * targets);
    }
  }
  return poison == 0;
}

void predict_members(const Members& members, const Index* fits, const Index* codes, Index code_step,
                     Coefficients coefficients, double* out) {
  const Index rows = members.data.rows.count, features = members.data.x.cols, targets = coefficients.targets;
  const Index total = members.count();
  if (codes == nullptr && targets == 1 && total > 1 && fits[total - 1] == total - 1 &&
      std::all_of(members.axes.begin(), members.axes.end(), [](const Axis& axis) { return axis.x == 0; }))
    return predict_shared(members.data, total, coefficients, out);
  const double each = 1e3 + 16.0 * rows * (features + 1) * targets;
  const Index step = Index(min_parallel_flops / each) + 1;
  parallel_ranges(total, step, each * total, [&](Index first, Index count) {
    const Matrix coef(features, targets);
    for (Index member = first; member < first + count; ++member) {
      const Dataset data = members[member];
      double* const result = out + member * rows * targets;
      if (codes == nullptr && data.x.columns == nullptr &&
          rows * features * targets <= max_products_in_place) {
        predict_in_place(data, fits[member], coefficients, result);
        continue;
      }
      if (codes == nullptr) {
        const double* source = coefficients.coef + fits[member] * features * targets;
        transpose_into(coef, {const_cast<double*>(source), targets, features, targets});
        predict(data.x, data.rows, coef, coefficients.intercept + fits[member] * targets, data.drop_missing,
                result);
        continue;
      }
      constexpr Index rows_per_task = 2048;
      parallel_ranges(rows, rows_per_task, each, [&](Index start, Index size) {
        Index row_fits[rows_per_task];
        for (Index i = 0; i < size; ++i) row_fits[i] = fits[member] + codes[start + i] * code_step;
        if (!predict_each_row(data.x, {start, size}, {0, size, row_fits}, coefficients, result))
          find_missing({data.x, {}, {start, size}, {}, false, data.drop_missing});
      });
    }
  });
}

}  // namespace fastls
