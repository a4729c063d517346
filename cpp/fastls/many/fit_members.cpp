#include "fastls/many/fit_members.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/many/fit_in_lanes.hpp"
#include "fastls/many/holes.hpp"
#include "fastls/many/interleaved.hpp"
#include "fastls/many/shared_design.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

// Iterative methods take at least this many times as long as a direct one.
constexpr double iterative_cost = 8;

/// The members from the largest to the smallest, so that the last tasks are short and lanes get equals.
/// Empty if that is their own order.
Indices largest_first(const Members& members) {
  if (members.groups == nullptr) return {};
  const Index stack_size = members.stack_size();
  Indices order;
  order.reserve(members.count());
  for (const Index group : members.groups->largest_first()) {
    for (Index i = 0; i < stack_size; ++i) order.push_back(group * stack_size + i);
  }
  return order;
}

/// Removes and returns the members at the front of the queue whose number of rows passes the test.
template <class Test>
Rows take_while(Rows& queue, const Members& members, const Test& passes) {
  Index count = 0;
  for (Index end = queue.count; count < end;) {
    const Index middle = count + (end - count) / 2;
    passes(members.place(queue[middle]).rows.count) ? count = middle + 1 : end = middle;
  }
  return std::exchange(queue, queue.range(count, queue.count - count)).range(0, count);
}

/// Gathers scattered rows once, where a solver would in each of its passes.
void fit_gathered(Dataset data, const Options& options, Index member, Fits& fits) {
  constexpr Index max_gathered = 1 << 20;
  const Index rows = data.rows.count, features = data.x.cols, columns = features + data.y.cols;
  // Clusters go by the table's rows, and a float32 column's dtype says how far it can be trusted.
  bool gathers =
      data.rows.list != nullptr && rows > 0 && rows * columns <= max_gathered && !options.cov.clusters;
  for (Index j = 0; j < columns && gathers; ++j)
    gathers = (j < features ? data.x.column(j) : data.y.column(j - features)).dtype != Dtype::float32;
  if (!gathers) return fit_member(data, options, member, fits);
  const Matrix copy(rows, columns + data.weighted());
  const View x = copy.column_range(0, features), y = copy.column_range(features, data.y.cols);
  load_block(data.x, data.rows, x), load_block(data.y, data.rows, y);
  if (data.weighted()) {
    load_column(data.weights, data.rows, copy.column(columns));
    data.weights = Table::of(copy).column(columns);
  }
  data.x = Table::of(x), data.y = Table::of(y), data.rows = {0, rows};
  fit_member(data, options, member, fits);
}

void fit_all(const Members& members, const Options& options, Fits& fits) {
  const Dataset& data = members.data;
  const Indices order = largest_first(members);
  Rows queue{0, members.count(), order.empty() ? nullptr : order.data()};
  const double effort = options.is_iterative() ? iterative_cost : 1;
  const auto flops = [&](Index rows) { return fit_flops(rows, data.x.cols, data.y.cols); };
  const double total = flops(data.rows.count) * members.stack_size() + flops(0) * queue.count;
  const auto fit_each = [&](Rows list, Index step) {
    parallel_ranges(list.count, step, effort * total, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) fit_gathered(members[list[i]], options, list[i], fits);
    });
  };

  const Index lane_rows = max_lane_rows(data, options);
  Rows alone = take_while(queue, members, [&](Index rows) { return rows > lane_rows || rows == 0; });
  const Rows large =
      take_while(alone, members, [&](Index rows) { return effort * flops(rows) > min_parallel_flops; });
  const Indices gathered = fit_interleaved(members, large, options, fits);
  fit_each({0, length(gathered), gathered.data()}, 1);
  fit_each(alone, 8);
  fit_in_lanes(members, queue, options, fits);
}

}  // namespace

void fit_members(const Members& members, const Options& options, Fits& fits) {
  try {
    (shares_design(members, options) ? fit_shared_design : fit_all)(members, options, fits);
  } catch (const BadValue&) {
    throw_first_bad_value(members.data);
    throw;
  }
}

}  // namespace fastls
