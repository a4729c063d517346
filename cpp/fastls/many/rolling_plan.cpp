#include "fastls/many/rolling_plan.hpp"

#include <cmath>

#include "fastls/many/predict_members.hpp"
#include "fastls/many/summary_solver.hpp"
#include "fastls/stream/piece.hpp"

namespace fastls {
namespace {

// Reflections lose as many digits of the light rows as the root of the spread has.
constexpr double even_weight_spread = 1e4;

/// 1, or the power of 2 that brings a typical value there if its square could overflow or underflow.
double scale_of(const Column& column, Index rows) {
  constexpr Index samples = 32;
  double sizes[samples];
  Index count = 0;
  for (Index i = 0; i < samples; ++i) {
    const double size = std::abs(column[rows * i / samples]);
    if (size > 0 && size < infinity) sizes[count++] = size;
  }
  if (count == 0) return 1;
  std::nth_element(sizes, sizes + count / 2, sizes + count);
  return scale_for_size(sizes[count / 2]);
}

Index step_for(Index window, Index rows, Index features) {
  // A window's time grows with the logarithm of a segment's length.
  constexpr Index longest = 256, shortest = 32;
  // Few rows are cut finer, to fill the lanes of several threads. But summaries of whole segments may be
  // stored, and those should stay below the results' size.
  const Index most = std::max({std::min(rows / (16 * lane_count), longest), features, shortest});
  return window == 0 ? most : window / ceil_div(window, most);
}

}  // namespace

RollingPlan::RollingPlan(const Members& members, const Window& request, Index first, Index targets)
    : data(members.data), window(request), decay(std::exp2(-1 / request.halflife)), first_target(first) {
  data.y = data.y.column_range(first, targets);
  if (members.groups == nullptr) {
    series.push_back(data.rows);
  } else {
    for (const Index group : members.groups->largest_first()) series.push_back((*members.groups)[group]);
  }
  for (const Rows& rows : series) lengths.push_back(rows.count);
  if (window.length >= lengths[0]) window.length = 0;
  step = std::min(step_for(window.length, data.rows.count, data.x.cols), lengths[0]);

  coordinates = summary_coordinates(data, targets);
  for (Index j = 0; j < data.x.cols + targets; ++j) {
    const Column column = j < data.x.cols ? data.x.column(j) : data.y.column(j - data.x.cols);
    coordinates.scale[1 + j] = scale_of(column, data.rows.count);
    is_scaled |= coordinates.scale[1 + j] != 1;
  }
  if (!data.weighted()) return;
  const Census census({{}, {}, data.rows, data.weights, false, data.drop_missing});
  coordinates.weight_scale = census.weight_scale;
  is_scaled |= census.weight_scale != 1;
  weight_spread = census.weight_spread;
}

bool RollingPlan::is_even() const { return decay == 1 && weight_spread <= even_weight_spread; }

Index RollingPlan::summary_size() const { return LaneSummary::size(data.x.cols, data.x.cols + data.y.cols); }

void RollingPlan::store(Fits& fits, Index row, const Solution& solution) const {
  for (Index t = 0; t < data.y.cols; ++t) fits.store(row, first_target + t, solution, t);
}

void RollingPlan::forecast_after(const Fits& fits, Index which, Index first, Index count,
                                 double* forecast) const {
  const Rows rows = series[which];
  count = std::min(count, rows.count - first - 1);
  if (first == 0) std::fill_n(forecast + rows[0] * fits.targets, fits.targets, not_a_number);
  predict_each_row(data.x, rows.range(first + 1, count), rows.range(first, count),
                   {fits.coef, data.intercept ? fits.intercept : nullptr, fits.targets}, forecast);
}

void RollingPlan::load(LaneTile& tile, const Segment* segments, Index offset, Index count) const {
  LaneSources sources;
  for (int lane = 0; lane < lane_count; ++lane) {
    const Segment& segment = segments[lane];
    const Index first = segment.level * step + offset, start = std::max<Index>(first, 0);
    const Index end = segment.count > 0 ? std::min(first + count, lengths[segment.series]) : 0;
    sources.places[lane].rows = series[segment.series].range(start, std::max<Index>(end - start, 0));
  }
  tile.load(sources);
  if (tile.screen().any()) throw_first_bad_value(data);
  for (Index i = 0; i < tile.rows && is_scaled; ++i) {
    Lanes* const row = tile.row(i);
    for (Index j = 0; j < tile.columns; ++j) row[j] = row[j] * Lanes::all(coordinates.scale[1 + j]);
    tile.weights[i] = tile.weights[i] * Lanes::all(coordinates.weight_scale);
  }
}

}  // namespace fastls
