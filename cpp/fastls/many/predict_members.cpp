#include "fastls/many/predict_members.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/row_predictor.hpp"

namespace fastls {
namespace {

constexpr Index tile_rows = RowPredictor::tile_rows;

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

/// Whether the members have one X, and the fits in their order.
bool share_x(const Members& members) {
  return std::all_of(members.axes.begin(), members.axes.end(),
                     [](const Axis& axis) { return axis.x == 0; }) &&
         members.place(members.count() - 1).y == members.count() - 1;
}

}  // namespace

void predict_each_row(const Table& x, Rows rows, Rows fits, Coefficients coefficients, double* out) {
  RowPredictor(x, coefficients).by_many(0, rows, [fits](Index i) { return fits[i]; }, out);
}

void predict_members(const Members& members, Rows codes, Index code_step, Coefficients coefficients,
                     bool as_squares, double* out) {
  const Table& x = members.data.x;
  const Index rows = x.rows, targets = coefficients.targets, total = members.count() * rows;
  if (targets == 0 && as_squares) std::fill_n(out, total, 0.0);
  if (total == 0 || targets == 0) return;
  if (code_step == 0 && targets == 1 && !as_squares && share_x(members))
    return predict_shared(members.data, members.count(), coefficients, out);
  // A task is a range of all the members' rows, one after another.
  const double row_flops = 8.0 * (x.cols + 8) * (ceil_div(targets, Lanes::width) + 1),
               least = min_parallel_flops / row_flops;
  const Index step = round_up(Index(std::clamp(total / 64.0, least / 2, 4 * least)) + 1, tile_rows);
  parallel_ranges(total, step, row_flops * total, [&](Index first, Index count) {
    const auto for_each_part = [&](Index most, const auto& body) FASTLS_INLINE_LAMBDA {
      for (Index member = first / rows, row = first % rows, left = count; left > 0;) {
        const Rows part{row, std::min({rows - row, left, most})};
        body(member, part);
        left -= part.count, row += part.count;
        if (row == rows) ++member, row = 0;
      }
    };
    RowPredictor predictor(x, coefficients);
    const Matrix products = as_squares ? Matrix(tile_rows * targets, 1) : Matrix();
    for_each_part(as_squares ? tile_rows : rows, [&](Index member, Rows part) FASTLS_INLINE_LAMBDA {
      const Place place = members.place(member);
      double* const result =
          as_squares ? products.data - part.first * targets : out + member * rows * targets;
      if (code_step == 0) {
        predictor.by_one(place.x, part, place.y, result);
      } else {
        predictor.by_many(
            place.x, part, [=](Index i) { return place.y + codes[part.first + i] * code_step; }, result);
      }
      for (Index i = 0; i < part.count && as_squares; ++i)
        out[member * rows + part.first + i] = squared_norm(products.data + i * targets, targets);
    });
    if (predictor.all_finite()) return;
    for_each_part(rows, [&](Index member, Rows part) {
      find_missing({members[member].x, {}, part, {}, false, members.data.drop_missing});
    });
  });
}

}  // namespace fastls
