#include "fastls/sparse/selection.hpp"

#include <cmath>

#include "fastls/sparse/working_problem.hpp"

namespace fastls {

Selection::Selection(const Dataset& data, const Census& census) : total_weight(census.total_weight) {
  if (census.present < data.x.rows) place.assign(data.x.rows, -1);
  for (Index i = 0; i < data.rows.count && (data.weighted() || !place.empty()); ++i) {
    const double weight = census.weight(data, i);
    if (weight == 0) continue;
    if (!place.empty()) place[data.rows[i]] = Position(roots.size());
    roots.push_back(std::sqrt(weight));
  }
  if (!data.weighted()) roots.clear();
  count = census.present;
}

Spread spread_of(SparseColumn column, const Selection& selection) {
  Spread spread;
  double least = infinity, most = -infinity, stored_weight = 0, sum = 0;
  selection.for_each(column, [&](Position, double value, double root) {
    least = std::min(least, value), most = std::max(most, value);
    ++spread.count, stored_weight += root * root, sum += root * root * value;
  });
  if (spread.count == 0) return spread;
  const double scale = spread.scale = scale_for_size(std::max(most, -least)), total = selection.total_weight;
  const bool full = spread.count == selection.count;
  if (full && least == most) return {spread.count, scale, most * scale, 0};
  if (scale != 1) {
    sum = 0;
    selection.for_each(column,
                       [&](Position, double value, double root) { sum += root * root * (value * scale); });
  }
  const double mean = sum / total, empty_weight = full ? 0 : std::max(total - stored_weight, 0.0);
  double error = -empty_weight * mean, squares = empty_weight * square(mean);
  selection.for_each(column, [&](Position, double value, double root) {
    const double centred = (value * scale - mean) * root;
    error += centred * root, squares += square(centred);
  });
  spread.mean = mean + error / total;
  spread.deviation = std::sqrt(std::max(squares / total - square(error / total), 0.0));
  return spread;
}

}  // namespace fastls
