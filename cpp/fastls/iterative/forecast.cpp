#include "fastls/iterative/forecast.hpp"

#include <numeric>

#include "fastls/core/status.hpp"
#include "fastls/iterative/dense_design.hpp"
#include "fastls/iterative/working_set.hpp"

namespace fastls {
namespace {

constexpr double rough_tol = 1e-3;
constexpr Index rough_steps = 12, few_columns = 8;
// In deviations of a product's noise: what it seldom exceeds, and what it often does.
constexpr double seldom = 2.5, often = 1.5;

/// Short runs, which are quick to read, from all over the data, which may be sorted.
Indices sample_rows(const Dataset& data) {
  constexpr Index run = 32;
  const Index runs = ceil_div(forecast_rows(data), run);
  Indices rows(runs * run);
  for (Index i = 0; i < length(rows); ++i) rows[i] = data.rows[i / run * (data.rows.count / runs) + i % run];
  return rows;
}

/// Sorts the columns by their promise, and returns how many to take.
Index rank_columns(const Dataset& sample, const Census& whole, Options options, Indices& columns) {
  const Census census(sample);
  if (census.present <= 2 * length(columns)) return length(columns);
  const double share = census.total_weight / whole.total_weight * (whole.weight_scale / census.weight_scale);
  const Strength strength{options.l1 * share, options.l2 * share};
  options.method = Method::automatic, options.tol = rough_tol, options.max_iter = rough_steps;
  const std::unique_ptr<Design> design = dense_design(sample, census, true);
  const Objective objective(*design, options, 0);
  const Sparse u = objective.from_user(
      follow_path(objective, {strength}, objective.from_user(nullptr), nullptr, {})[0].coef);
  const Evaluation checked = objective.evaluate({&u});
  const double noise = std::sqrt(checked.squares[0] / double(census.present - length(u.support)));

  Vector gains(checked.products.data, checked.products.data + design->features);
  for (Index i = 0; i < length(u.support); ++i) gains[u.support[i]] += u.values[i];
  // What a nearly exact fit leaves is the rough tolerance's, and no noise for other columns to follow.
  const bool exact = checked.squares[0] < square(10 * rough_tol);
  Index sure = 0, possible = 0;
  for (const Index j : columns) {
    const Penalty penalty = objective.penalty(j, objective.level(strength));
    gains[j] = penalty.gain(0, gains[j]);
    if (std::isnan(gains[j])) return length(columns);
    sure += exact ? gains[j] > rough_tol
                  : gains[j] > seldom * noise || penalty.threshold < often * noise * std::sqrt(share);
    possible += gains[j] > -often * noise;
  }
  std::stable_sort(columns.begin(), columns.end(), [&](Index a, Index b) { return gains[a] > gains[b]; });
  return std::min(possible, 2 * sure + few_columns);
}

}  // namespace

Indices forecast_support(const Dataset& data, const Census& census, const Options& options) {
  Indices columns(data.x.cols);
  std::iota(columns.begin(), columns.end(), 0);
  const Indices rows = sample_rows(data);
  Dataset sample = data;
  sample.rows = subset_of(rows);
  try {
    columns.resize(rank_columns(sample, census, options, columns));
  } catch (const BadValue&) {
    // The pass over all rows will name the first.
  }
  return columns;
}

}  // namespace fastls
