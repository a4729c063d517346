#include "fastls/many/fit_in_lanes.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/many/lane_solver.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {
namespace {

/// Targets that drop their own rows each take a lane.
Index targets_per_lane(const Dataset& data) { return data.drop_missing ? 1 : data.y.cols; }

/// The problems of one vector. Lanes beyond `count` repeat the last.
struct Batch {
  LaneSources sources;
  Index members[lane_count], count;
};

class LaneQueue {
 public:
  LaneQueue(const Members& members, Rows list)
      : members_(members), list_(list), lanes_each_(members.data.y.cols / targets_per_lane(members.data)) {}

  Index batches() const { return ceil_div(list_.count * lanes_each_, lane_count); }

  void fill(Index number, Batch& batch) const {
    const Index first = number * lane_count;
    batch.count = std::min<Index>(lane_count, list_.count * lanes_each_ - first);
    Index place = first / lanes_each_, target = first % lanes_each_;
    for (int lane = 0; lane < lane_count; ++lane) {
      batch.sources.places[lane] = members_.place(batch.members[lane] = list_[place]);
      batch.sources.first_targets[lane] = target;
      if (lane + 1 < batch.count && ++target == lanes_each_) target = 0, ++place;
    }
  }

 private:
  const Members& members_;
  const Rows list_;
  const Index lanes_each_;
};

void hand_back(const Members& members, Index member, Index first_target, const Options& options, Fits& fits) {
  Dataset data = members[member];
  data.y = data.y.column_range(first_target, targets_per_lane(data));
  const Solution solution = solve(data, options.for_member(member, first_target));
  for (Index t = 0; t < data.y.cols; ++t) fits.store(member, first_target + t, solution, t);
}

}  // namespace

Index max_lane_rows(const Dataset& data, const Options& options) {
  // A tile of this many values in each lane stays in the second-level cache.
  constexpr Index max_values = 16384, max_features = 64;
  const bool is_plain = (options.method == Method::automatic || options.method == Method::cholesky) &&
                        !options.is_iterative() && !options.rcond &&
                        (data.intercept || !options.standardize) &&
                        options.cov.kind <= CovarianceRequest::classical;
  if (!is_plain || data.x.cols == 0 || data.x.cols > max_features || data.y.cols == 0) return 0;
  return max_values / (data.x.cols + targets_per_lane(data));
}

void fit_in_lanes(const Members& members, Rows list, const Options& options, Fits& fits) {
  if (list.count == 0) return;
  const Dataset& data = members.data;
  const LaneQueue queue(members, list);
  const LaneResults results(fits, targets_per_lane(data));
  const Index typical_rows = members.place(list[list.count / 2]).rows.count;
  const double batch_flops =
      2e4 + lane_count * double(typical_rows * (data.x.cols + results.targets) * (data.x.cols + 32));
  const Index step =
      std::clamp<Index>(queue.batches() / 16, 1, Index(16 * min_parallel_flops / batch_flops) + 4);
  parallel_ranges(queue.batches(), step, batch_flops * queue.batches(), [&](Index first, Index count) {
    Batch batches[2];
    queue.fill(first, batches[first % 2]);
    LaneSolver solver(data, options, results, batches[first % 2].sources.places[0].rows.count);
    const LaneBuffer record(results.size);
    for (Index number = first; number < first + count; ++number) {
      Batch &batch = batches[number % 2], &next = batches[(number + 1) % 2];
      const bool has_next = number + 1 < first + count;
      if (has_next) queue.fill(number + 1, next);
      solver.solve(batch.sources, has_next ? &next.sources : nullptr, record.data());
      results.store(scalars(record.data()), 1, {0, batch.count, batch.members}, batch.sources.first_targets,
                    1);
      for (int lane = 0; lane < batch.count; ++lane) {
        if (scalars(&record[LaneResults::trusted])[lane] != 0) {
          fits.note(Method::cholesky);
        } else {
          hand_back(members, batch.members[lane], batch.sources.first_targets[lane], options, fits);
        }
      }
    }
  });
}

}  // namespace fastls
