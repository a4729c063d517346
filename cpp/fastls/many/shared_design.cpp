#include "fastls/many/shared_design.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/many/fit_in_lanes.hpp"
#include "fastls/many/holes.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {

bool shares_design(const Members& members, const Options& options) {
  // Lanes are quicker for fewer members, or smaller ones.
  constexpr Index min_members = 32, min_values = 400;
  const Dataset& data = members.data;
  if (members.axes.empty() || members.groups != nullptr || data.y.cols != 1 || data.y.columns != nullptr ||
      data.drop_missing || options.is_iterative())
    return false;
  const Axis& axis = members.axes.back();
  if (axis.x != 0 || axis.weights != 0 || axis.size < 2) return false;
  return data.rows.count > max_lane_rows(data, options) ||
         (axis.size >= min_members && data.rows.count * data.x.cols >= min_values);
}

void fit_shared_design(const Members& members, const Options& options, Fits& fits) {
  const Axis& axis = members.axes.back();
  const Index features = members.data.x.cols;
  // Enough targets that X's own work is a small part, and few enough for their results to stay in the cache.
  const Index step = std::min(std::max<Index>(512, 8 * features), axis.size);
  const Index parts = ceil_div(axis.size, step), tasks = members.count() / axis.size * parts;
  parallel_for(tasks, tasks * fit_flops(members.data.rows.count, features, step), [&](Index task) {
    const Index offset = task % parts * step, first = task / parts * axis.size + offset;
    Dataset data = members[first];
    data.y.cols = std::min(step, axis.size - offset), data.y.column_stride = axis.y;
    const Solution solution = solve(data, options);
    for (Index t = 0; t < data.y.cols; ++t) fits.store(first + t, 0, solution, t);
  });
}

}  // namespace fastls
