#include "fastls/many/wide_solver.hpp"

#include "fastls/many/lane_products.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {
namespace {

// One step of refinement reaches backward stability up to this.
constexpr double max_condition = 2e4;
// The least singular value must be this many times the rounding in X.
constexpr double noise_margin = 64;

}  // namespace

WideSolver::WideSolver(const Dataset& data, const LaneResults& results, LaneTile& tile, Index max_rows)
    : data_(data),
      results_(results),
      tile_(tile),
      no_noise_(max_rows),
      products_(max_rows * tile.columns),
      entries_(LaneFactor::size(max_rows, max_rows)),
      anchor_(tile.columns),
      dual_(max_rows),
      rows_(max_rows) {
  for (const double precision : feature_precisions(data.x, 0, nullptr))
    precision_ = std::max(precision_, precision);
}

void WideSolver::solve(Lanes* record) {
  const Index rows = tile_.rows, features = tile_.features;
  const Lanes one = Lanes::all(1);
  Lanes trusted = unless(tile_.screen(), every_lane()), count = Lanes::zero(), rank = count;
  for (Index i = 0; i < rows; ++i) count += is_positive(tile_.weights[i]) & one;
  if (data_.intercept) subtract_anchor();
  lane_row_products(tile_, products_.data());

  const LaneFactor factor{entries_.data(), rows, rows};
  Lanes least = Lanes::all(infinity), total = Lanes::zero();
  for (Index i = 0; i < rows; ++i) {
    const Lanes squares = rows_.squares[i] = products_[i * tile_.columns + i], live = is_positive(squares);
    rows_.inverse_pivots[i] = factor.eliminate(i, products_.data(), tile_.columns, live);
    trusted = unless(live, trusted) |
              (trusted & (squares * Lanes::all(1 / square(max_condition)) < factor.row(i)[i]));
    rank += live & one, total += squares, least = Lanes::select(live, smaller(least, squares), least);
  }
  if (data_.intercept) total = multiply_add(count, lane_dot(anchor_.data(), anchor_.data(), features), total);
  const Lanes condition = measure(factor, rows_, nullptr, one, no_noise_.data()).condition;
  const Lanes noise = condition * Lanes::all(noise_margin * precision_);
  trusted = trusted & (rank + Lanes::all(data_.intercept) == count) & is_positive(rank) &
            (condition < Lanes::all(max_condition)) & (noise * noise * total < least) &
            is_between(1 / safe_squares, total, safe_squares);

  for (Index t = 0; t < results_.targets && trusted.any(); ++t) {
    Lanes* const coef = record + results_.coef(t);
    std::fill_n(coef, features, Lanes::zero());
    improve(factor, features + t, coef), improve(factor, features + t, coef);
    trusted = trusted & is_between(1 / safe_squares, lane_dot(coef, coef, features), safe_squares);
    if (data_.intercept)
      record[results_.intercept(t)] = anchor_[features + t] - lane_dot(anchor_.data(), coef, features);
    record[results_.rss(t)] = Lanes::zero(), record[results_.r2(t)] = one;
  }
  record[LaneResults::nobs] = count, record[LaneResults::rank] = rank, record[LaneResults::cond] = condition;
  record[LaneResults::trusted] = trusted & one;
}

void WideSolver::subtract_anchor() {
  std::fill_n(anchor_.data(), tile_.columns, Lanes::zero());
  Lanes anchored = Lanes::zero();
  for (Index i = 0; i < tile_.rows; ++i) {
    const Lanes present = is_positive(tile_.weights[i]);
    Lanes* const row = tile_.row(i);
    for (Index j = 0; j < tile_.columns; ++j) {
      anchor_[j] = Lanes::select(anchored, anchor_[j], row[j]);
      row[j] = present & (row[j] - anchor_[j]);
    }
    anchored = anchored | present;
  }
}

void WideSolver::improve(const LaneFactor& factor, Index column, Lanes* coef) const {
  for (Index i = 0; i < tile_.rows; ++i)
    dual_[i] = tile_.row(i)[column] - lane_dot(tile_.row(i), coef, tile_.features);
  factor.solve_product(dual_.data(), rows_.inverse_pivots);
  for (Index i = 0; i < tile_.rows; ++i) {
    const Lanes *const row = tile_.row(i), multiple = dual_[i];
    for (Index j = 0; j < tile_.features; ++j) coef[j] = multiply_add(multiple, row[j], coef[j]);
  }
}

}  // namespace fastls
