#include "fastls/many/rolling.hpp"

#include <cmath>

#include "fastls/many/history.hpp"
#include "fastls/many/predict_members.hpp"
#include "fastls/many/summary_solver.hpp"
#include "fastls/many/workers.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {
namespace {

// Results are gathered for this many rows, to be stored in runs.
constexpr Index rows_per_store = 32;
// Weights underflow after this many.
constexpr double max_halflives = 1075;

/// Fits the windows that end in a segment, for a segment in each lane.
class SegmentSolver {
 public:
  SegmentSolver(const RollingPlan& plan, const History& history, const Options& options,
                const LaneResults& results)
      : plan_(plan),
        history_(history),
        options_(options),
        results_(results),
        solver_(plan.data, plan.coordinates, plan.is_stiff, options, results),
        tile_(plan.data, plan.data.y.cols, plan.step),
        size_(plan.summary_size()),
        summaries_(size_ * (plan.window.length > 0 ? plan.step + 2 : 2)),
        scratch_(3 * tile_.columns + 2),
        records_(std::min(rows_per_store, plan.step) * results.size) {}

  void run(const Segment* segments) {
    const bool sliding =
        plan_.window.length > 0 && std::any_of(segments, segments + lane_count,
                                               [](const Segment& segment) { return segment.level > 0; });
    const LaneSummary prefix = summary(0), merged = summary(1);
    if (sliding) {
      history_.recall(segments, suffix(plan_.step - 1), prefix, scratch_.data());
      make_suffixes(segments);
      prefix.clear();
    } else {
      history_.recall(segments, prefix, merged, scratch_.data());
    }

    load(segments, 0, plan_.step);
    for (Index first = 0; first < tile_.rows; first += rows_per_store) {
      if (size_ > 1000) check_interrupt();
      const Index end = std::min(first + rows_per_store, tile_.rows);
      for (Index i = first; i < end; ++i) {
        if (plan_.decay < 1) prefix.decay(plan_.decay);
        prefix.add(tile_.row(i), tile_.weights[i], scratch_.data());
        if (sliding && plan_.is_even) merged.reflect_together(prefix, suffix(i), scratch_.data());
        if (sliding && !plan_.is_even) suffix(i).merge(prefix, scratch_.data());
        solve(segments, i,
              !sliding        ? prefix
              : plan_.is_even ? merged
                              : suffix(i),
              &records_[(i - first) * results_.size]);
      }
      for (int lane = 0; lane < lane_count; ++lane) {
        const Segment& segment = segments[lane];
        const Rows rows = plan_.series[segment.series].range(segment.level * plan_.step + first,
                                                             std::min(end, segment.count) - first);
        results_.store(scalars(records_.data()) + lane, results_.size * lane_count, rows, &plan_.first_target,
                       0);
      }
    }
  }

 private:
  LaneSummary summary(Index number) const {
    return {&summaries_[number * size_], tile_.features, tile_.columns};
  }
  /// The rows before the segment that its i-th window holds.
  LaneSummary suffix(Index i) const { return summary(2 + i); }

  /// `offset` counts from each segment's start.
  void load(const Segment* segments, Index offset, Index count) {
    LaneSources sources;
    for (int lane = 0; lane < lane_count; ++lane) {
      const Segment& segment = segments[lane];
      plan_.aim(sources, lane, segment.series, segment.level * plan_.step + offset,
                segment.count > 0 ? count : 0);
    }
    plan_.load(tile_, sources);
  }

  /// The last one starts as the whole segments that all the windows hold.
  void make_suffixes(const Segment* segments) {
    const Index step = plan_.step, window = plan_.window.length;
    load(segments, step - window, window - (history_.span() + 1) * step);
    for (Index i = 0; i < tile_.rows; ++i)
      suffix(step - 1).add(tile_.row(i), tile_.weights[i], scratch_.data());

    load(segments, 1 - window, step - 1);
    for (int lane = 0; lane < lane_count; ++lane) {
      const Index before_start = window - 1 - segments[lane].level * step;
      if (before_start > 0 && before_start < step - 1) tile_.lower_lane(lane, before_start, step - 1);
    }
    for (Index i = step - 2; i >= 0; --i) {
      suffix(i).assign(suffix(i + 1));
      if (i < tile_.rows) suffix(i).add(tile_.row(i), tile_.weights[i], scratch_.data());
    }
  }

  void solve(const Segment* segments, Index i, const LaneSummary& window, Lanes* record) {
    solver_.solve(window, Lanes::all(double(plan_.window.min_rows) - 0.5) < window.count(), record);
    if (!is_zero(record[LaneResults::trusted]).any()) return;
    for (int lane = 0; lane < lane_count; ++lane) {
      const Segment& segment = segments[lane];
      if (i < segment.count && scalars(record + LaneResults::trusted)[lane] == 0)
        settle(window, lane, plan_.series[segment.series], segment.level * plan_.step + i);
    }
  }

  /// Stores the result of a lane that is not trusted, whose window ends at the series' row `end`.
  void settle(const LaneSummary& window, int lane, Rows series, Index end) {
    const Index rows = Index(lane_of(window.count(), lane));
    const bool forgotten = plan_.decay < 1 && lane_of(window.total_weight(), lane) == 0;
    if (rows < plan_.window.min_rows || forgotten) {
      for (Index t = 0; t < results_.targets; ++t)
        results_.fits.store_failure(series[end], plan_.first_target + t, Status::no_rows, rows);
      return;
    }
    Solution solution =
        solver_.is_faithful(lane) ? solver_.solve_carefully(window, lane) : solve_rows(series, end);
    solution.nobs = rows;
    for (Index t = 0; t < results_.targets; ++t)
      results_.fits.store(series[end], plan_.first_target + t, solution, t);
  }

  Solution solve_rows(Rows series, Index end) {
    const Window& window = plan_.window;
    const double reach = window.length > 0 ? double(window.length) : max_halflives * window.halflife + 1;
    const Index count = Index(std::min(reach, double(end + 1)));
    Dataset data = plan_.data;
    data.rows = series.range(end + 1 - count, count);
    if (plan_.decay < 1) {
      if (weights_.data == nullptr) weights_ = Matrix(data.x.rows, 1);
      for (Index i = 0; i < count; ++i) {
        const Index row = data.rows[i];
        weights_.data[row] =
            (data.weighted() ? data.weights[row] : 1) * std::exp2(double(i + 1 - count) / window.halflife);
      }
      data.weights = Table::of(weights_).column(0);
    }
    return fastls::solve(data, options_);
  }

  const RollingPlan& plan_;
  const History& history_;
  const Options& options_;
  const LaneResults& results_;
  SummarySolver solver_;
  LaneTile tile_;
  const Index size_;
  const LaneBuffer summaries_, scratch_, records_;
  Matrix weights_;  // For `solve_rows`, which writes only those that it needs.
};

/// Of the rows that follow those of a segment, whose fits are still in the cache.
void forecast_after(const RollingPlan& plan, const Segment& segment, const Fits& fits, Indices& before,
                    double* forecast) {
  const Rows series = plan.series[segment.series];
  const Index start = segment.level * plan.step, count = std::min(segment.count, series.count - start - 1);
  if (segment.level == 0) std::fill_n(forecast + series[0] * fits.targets, fits.targets, not_a_number);
  for (Index i = 0; i < count; ++i) before[i] = series[start + i];
  const double* const intercept = plan.data.intercept ? fits.intercept : nullptr;
  predict_each_row(plan.data.x, series.range(start + 1, count), before.data(),
                   {fits.coef, intercept, fits.targets}, forecast);
}

/// `forecast` is null while other targets are still to come.
void fit_targets(const RollingPlan& plan, const Options& options, Fits& fits, double* forecast) {
  const History history(plan);
  const Segments segments(plan.lengths, plan.step);
  const LaneResults results(fits, plan.data.y.cols);
  const Index batches = ceil_div(segments.count(), lane_count);
  const double flops = 64.0 * plan.data.rows.count * plan.summary_size();
  // Short segments are taken several vectors at a time.
  const Index step = ceil_div(rows_per_store, plan.step);
  parallel_workers(ceil_div(batches, step), flops, [&](Index) {
    return [&, solver = SegmentSolver(plan, history, options, results),
            before = Indices(plan.step)](Index task) mutable {
      for (Index batch = task * step; batch < std::min((task + 1) * step, batches); ++batch) {
        Segment chosen[lane_count];
        for (int lane = 0; lane < lane_count; ++lane) chosen[lane] = segments[batch * lane_count + lane];
        solver.run(chosen);
        for (const Segment& segment : chosen) {
          if (forecast != nullptr && segment.count > 0) forecast_after(plan, segment, fits, before, forecast);
        }
      }
    };
  });
}

/// Whether no target has holes of its own.
bool share_rows(const Dataset& data) {
  return !data.drop_missing || data.y.cols < 2 ||
         find_missing({{}, data.y, data.rows, {}, false, true}).empty();
}

}  // namespace

void fit_rolling(const Members& members, const Window& window, const Options& options, Fits& fits,
                 double* forecast) {
  const Dataset& data = members.data;
  fits.note(Method::qr);
  if (data.rows.count == 0) return;
  try {
    const Index together = share_rows(data) ? data.y.cols : 1;
    for (Index first = 0; first < data.y.cols; first += together) {
      fit_targets(RollingPlan(members, window, first, together), options, fits,
                  first + together == data.y.cols ? forecast : nullptr);
    }
  } catch (const BadValue&) {
    throw_first_bad_value(data);
    throw;
  }
}

}  // namespace fastls
