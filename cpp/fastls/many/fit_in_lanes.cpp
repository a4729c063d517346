#include "fastls/many/fit_in_lanes.hpp"

#include "fastls/many/gram_solver.hpp"
#include "fastls/many/lane_sandwich.hpp"
#include "fastls/many/summary_solver.hpp"
#include "fastls/many/wide_solver.hpp"
#include "fastls/many/workers.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {
namespace {

/// Targets that drop their own rows, or have their own sandwich, each take a lane.
Index targets_per_lane(const Dataset& data, const Options& options) {
  return data.drop_missing || options.cov.is_sandwich() ? 1 : data.y.cols;
}

bool may_run(Method method, const Options& options) {
  return options.method == Method::automatic || options.method == method;
}

bool gram_may_run(const Dataset& data, const Options& options) {
  return may_run(Method::cholesky, options) && (data.intercept || !options.standardize) && data.x.cols <= 64;
}

/// With more columns, rotations in lanes are no faster than reflections in one problem.
bool rotations_may_run(const Dataset& data, const Options& options) {
  return may_run(Method::qr, options) && !options.standardize && !options.cov.is_sandwich() &&
         data.x.cols <= 16;
}

/// The most rows that a member may have to be fitted as a wide one.
Index max_wide_rows(const Dataset& data, const Options& options) {
  const bool interpolates = options.method == Method::automatic && options.l2 == 0 && !options.cov;
  return interpolates ? std::min<Index>(data.x.cols - !data.intercept, 64) : 0;
}

/// The problems of one vector. Lanes beyond `count` repeat the last.
struct Batch {
  LaneSources sources;
  Index members[lane_count], count;
};

class LaneQueue {
 public:
  LaneQueue(const Members& all, Rows list, Index lane_targets)
      : members(all), list_(list), lanes_each_(all.data.y.cols / lane_targets) {}

  Index batches() const { return ceil_div(list_.count * lanes_each_, lane_count); }
  /// Of its first lane, which has the most.
  Index rows_of(Index number) const {
    return members.place(list_[number * lane_count / lanes_each_]).rows.count;
  }

  void fill(Index number, Batch& batch) const {
    const Index first = number * lane_count;
    batch.count = std::min<Index>(lane_count, list_.count * lanes_each_ - first);
    Index place = first / lanes_each_, target = first % lanes_each_;
    for (int lane = 0; lane < lane_count; ++lane) {
      batch.sources.places[lane] = members.place(batch.members[lane] = list_[place]);
      batch.sources.first_targets[lane] = target;
      if (lane + 1 < batch.count && ++target == lanes_each_) target = 0, ++place;
    }
  }

  const Members& members;

 private:
  const Rows list_;
  const Index lanes_each_;
};

/// Tries a Gram, of the columns or else of the rows, then rotations on the lanes that are still in doubt, and
/// then `solve` on each.
class BatchSolver {
 public:
  BatchSolver(const LaneQueue& queue, Index batches_per_task, Index max_rows, const Options& options,
              const LaneResults& results)
      : queue_(queue),
        step_(batches_per_task),
        data_(queue.members.data),
        options_(options),
        results_(results),
        wide_rows_(std::min(max_wide_rows(data_, options), max_rows)),
        tile_(data_, results.targets, max_rows),
        record_(results.size) {
    if (gram_may_run(data_, options)) gram_solver_.emplace(data_, options, results, tile_, max_rows);
    if (wide_rows_ > 0) wide_solver_.emplace(data_, results, tile_, wide_rows_);
    if (options.cov.is_sandwich()) sandwich_.emplace(options.cov, tile_, results, max_rows);
  }

  void operator()(Index task) {
    const Index first = task * step_, end = std::min(first + step_, queue_.batches());
    Batch batches[2];
    queue_.fill(first, batches[first % 2]);
    for (Index number = first; number < end; ++number) {
      Batch& next = batches[(number + 1) % 2];
      if (number + 1 < end) queue_.fill(number + 1, next);
      fit(batches[number % 2], number + 1 < end ? &next.sources : nullptr);
    }
  }

 private:
  void fit(const Batch& batch, const LaneSources* upcoming) {
    Lanes doubtful = Lanes::indices() < Lanes::all(double(batch.count));
    const auto keep_trusted = [&](Method method) {
      const Lanes trusted = record_[LaneResults::trusted];
      results_.store(scalars(record_.data()), 1, {0, batch.count, batch.members}, batch.sources.first_targets,
                     1);
      if (is_positive(trusted).any()) results_.fits.note(method);
      doubtful = doubtful & is_zero(trusted);
    };
    const bool is_wide = batch.sources.places[0].rows.count <= wide_rows_;
    if (is_wide || gram_solver_) {
      tile_.load(batch.sources, upcoming);
      is_wide ? wide_solver_->solve(record_.data()) : gram_solver_->solve(record_.data());
      if (sandwich_) sandwich_->adjust(batch.sources, record_.data());
      keep_trusted(Method::cholesky);
      if (!doubtful.any()) return;
    }
    if (rotations_may_run(data_, options_)) {
      tile_.load(batch.sources, upcoming);
      rotate(unless(tile_.screen(), doubtful));
      keep_trusted(Method::qr);
    }
    for (int lane = 0; lane < batch.count; ++lane) {
      if (lane_of(doubtful, lane) != 0) hand_back(batch.members[lane], batch.sources.first_targets[lane]);
    }
  }

  void rotate(Lanes wanted) {
    const Index size = LaneSummary::size(tile_.features, tile_.columns);
    const LaneBuffer storage(size + tile_.columns);
    const LaneSummary summary{storage.data(), tile_.features, tile_.columns};
    summary.clear();
    for (Index i = 0; i < tile_.rows; ++i) summary.add(tile_.row(i), tile_.weights[i], &storage[size]);
    if (!summary_solver_)
      summary_solver_.emplace(data_, summary_coordinates(data_, results_.targets),
                              data_.weighted() ? infinity : 1, options_, results_);
    summary_solver_->solve(summary, wanted, record_.data());
  }

  void hand_back(Index member, Index first_target) const {
    Dataset data = queue_.members[member];
    data.y = data.y.column_range(first_target, results_.targets);
    const Solution solution = solve(data, options_.for_member(member, first_target));
    for (Index t = 0; t < data.y.cols; ++t) results_.fits.store(member, first_target + t, solution, t);
  }

  const LaneQueue& queue_;
  const Index step_;
  const Dataset& data_;
  const Options& options_;
  const LaneResults& results_;
  const Index wide_rows_;
  LaneTile tile_;
  const LaneBuffer record_;
  std::optional<GramSolver> gram_solver_;
  std::optional<WideSolver> wide_solver_;
  std::optional<LaneSandwich> sandwich_;
  std::optional<SummarySolver> summary_solver_;
};

}  // namespace

Index max_lane_rows(const Dataset& data, const Options& options) {
  // A tile of this many values in each lane stays in the second-level cache.
  constexpr Index max_values = 16384;
  const bool is_plain =
      !options.is_iterative() && !options.rcond && options.cov.lags <= LaneSandwich::max_lags;
  if (!is_plain || data.x.cols == 0 || data.y.cols == 0) return 0;
  const Index most = max_values / (data.x.cols + targets_per_lane(data, options));
  const bool any_may_run = gram_may_run(data, options) || rotations_may_run(data, options);
  return any_may_run ? most : std::min(most, max_wide_rows(data, options));
}

void fit_in_lanes(const Members& members, Rows list, const Options& options, Fits& fits) {
  if (list.count == 0) return;
  const Dataset& data = members.data;
  const LaneQueue queue(members, list, targets_per_lane(data, options));
  const LaneResults results(fits, targets_per_lane(data, options));
  const Index batches = queue.batches(),
              values = queue.rows_of(batches / 2) * (data.x.cols + results.targets);
  const double batch_flops = 2e4 + lane_count * double(values * (data.x.cols + 32));
  const Index step = std::clamp<Index>(batches / 16, 1, Index(16 * min_parallel_flops / batch_flops) + 4);
  parallel_workers(ceil_div(batches, step), batch_flops * batches, [&](Index task) {
    return BatchSolver(queue, step, queue.rows_of(task * step), options, results);
  });
}

}  // namespace fastls
