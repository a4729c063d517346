#include "fastls/solve/solution.hpp"

#include <cmath>

#include "fastls/reduce/moments.hpp"

namespace fastls {
namespace {

/// The columns that have one value, not 0, on a sample of the rows.
Array<Column> seemingly_constant_columns(const Dataset& data, const Census& census) {
  constexpr Index samples = 16;
  Array<Column> candidates;
  for (Index j = 0; j < data.x.cols; ++j) {
    const Column column = data.x.column(j);
    const double value = column[data.rows[census.typical_rows[0]]];
    bool constant = value != 0 && column[data.rows[census.typical_rows[2]]] == value;
    for (Index i = 0; constant && i < samples; ++i) {
      const Index row = data.rows.count * i / samples;
      constant = column[data.rows[row]] == value || census.weight(data, row) == 0;
    }
    if (constant) candidates.push_back(column);
  }
  return candidates;
}

}  // namespace

void score(Solution& solution, const Dataset& data, const Census& census) {
  const Index targets = data.y.cols;
  Vector total_norm = solution.total_norm;
  if (!data.intercept) {
    if (const Array<Column> candidates = seemingly_constant_columns(data, census); !candidates.empty()) {
      Dataset reduced = data;
      reduced.x = {nullptr, data.x.rows, length(candidates), 0, 0, Dtype::float64, candidates.data()};
      const Vector deviation = column_moments(reduced, census).deviation;
      const auto of_targets = deviation.begin() + length(candidates);
      if (std::find(deviation.begin(), of_targets, 0.0) != of_targets) {
        for (Index t = 0; t < targets; ++t) total_norm[t] = of_targets[t] * std::sqrt(census.total_weight);
      }
    }
  }
  score(solution, total_norm, census.weight_scale);
}

double r2_of(double residual_norm, double total_norm, double own_norm) {
  // A constant target is either fitted or not, as in scikit-learn.
  return total_norm > 0 ? 1 - square(residual_norm / total_norm) : residual_norm <= 64 * epsilon * own_norm;
}

void score(Solution& solution, const Vector& total_norm, double weight_scale) {
  const Index targets = length(total_norm);
  solution.rss.resize(targets), solution.r2.resize(targets);
  for (Index t = 0; t < targets; ++t) {
    const double residual = solution.residual_norm[t];
    solution.rss[t] = square(residual / std::sqrt(weight_scale));
    solution.r2[t] = r2_of(residual, total_norm[t], solution.total_norm[t]);
  }
}

}  // namespace fastls
