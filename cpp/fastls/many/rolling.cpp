#include "fastls/many/rolling.hpp"

#include "fastls/many/decayed_errors.hpp"
#include "fastls/many/history.hpp"
#include "fastls/many/refits.hpp"
#include "fastls/many/summary_solver.hpp"

namespace fastls {
namespace {

// Results are gathered for this many rows, to be stored in runs.
constexpr Index rows_per_store = 32;

/// Fits the windows that end in a segment, for a segment in each lane.
class SegmentSolver {
 public:
  SegmentSolver(const RollingPlan& plan, const History& history, const Options& options,
                const LaneResults& results, Refits& refits)
      : plan_(plan),
        history_(history),
        refits_(refits),
        results_(results),
        solver_(plan.data, plan.coordinates, plan.weight_spread, options, results),
        tile_(plan.data, plan.data.y.cols, plan.step),
        size_(plan.summary_size()),
        summaries_(size_ * (plan.window.length > 0 ? plan.step + 2 : 2)),
        scratch_(3 * tile_.columns + 2),
        records_((std::min(rows_per_store, plan.step) + 1) * results.size) {
    if (plan.decay == 1 || !plan.data.intercept) return;
    trusting_solver_.emplace(plan.data, plan.coordinates, plan.weight_spread, options, results)
        .trust_values();
  }

  void run(const Segment* segments) {
    const bool sliding =
        plan_.window.length > 0 && std::any_of(segments, segments + lane_count,
                                               [](const Segment& segment) { return segment.level > 0; });
    const bool reflecting = sliding && plan_.is_even();
    const LaneSummary prefix = summary(0), merged = summary(1);
    if (sliding) {
      history_.recall(segments, suffix(plan_.step - 1), prefix, scratch_.data());
      make_suffixes(segments);
      prefix.clear();
    } else {
      history_.recall(segments, prefix, merged, scratch_.data());
    }

    plan_.load(tile_, segments, 0, plan_.step);
    for (Index first = 0; first < tile_.rows; first += rows_per_store) {
      if (size_ > 1000) check_interrupt();
      const Index end = std::min(first + rows_per_store, tile_.rows);
      for (Index i = first; i < end; ++i) {
        if (plan_.decay < 1) prefix.decay(Lanes::all(plan_.decay));
        prefix.add(tile_.row(i), tile_.weights[i], scratch_.data());
        if (reflecting) merged.reflect_together(prefix, suffix(i), scratch_.data());
        if (sliding && !reflecting) suffix(i).merge(prefix, scratch_.data());
        solve(segments, i,
              reflecting ? merged
              : sliding  ? suffix(i)
                         : prefix,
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

  /// The last one starts as the whole segments that all the windows hold.
  void make_suffixes(const Segment* segments) {
    const Index step = plan_.step, window = plan_.window.length;
    plan_.load(tile_, segments, step - window, window - (history_.span() + 1) * step);
    for (Index i = 0; i < tile_.rows; ++i)
      suffix(step - 1).add(tile_.row(i), tile_.weights[i], scratch_.data());

    plan_.load(tile_, segments, 1 - window, step - 1);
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
    const Lanes wanted = Lanes::all(double(plan_.window.min_rows) - 0.5) < window.count();
    solver_.solve(window, wanted, record);
    Lanes doubtful = is_zero(record[LaneResults::trusted]);
    if (plan_.decay < 1) doubtful = doubtful | solver_.has_dependents();
    if (!doubtful.any()) return;
    const Lanes presumed = trusting_solver_ ? presume(window, wanted & doubtful, record) : Lanes::zero();
    for (int lane = 0; lane < lane_count; ++lane) {
      const Segment& segment = segments[lane];
      if (i >= segment.count || lane_of(doubtful, lane) == 0) continue;
      const Index row = plan_.row_of(segment, i);
      if (lane_of(presumed, lane) != 0) {
        refits_.presume(row);
      } else if (lane_of(record[LaneResults::trusted], lane) == 0) {
        settle(window, lane, row);
      } else {
        refits_.suspect(row);
      }
    }
  }

  /// A column that has long been constant varies only in faded rows. Its summary keeps their digits, though
  /// they look like rounding. Answers those of the `doubtful` lanes that may be such, and returns their mask.
  Lanes presume(const LaneSummary& window, Lanes doubtful, Lanes* record) {
    Lanes* const other = &records_[std::min(rows_per_store, plan_.step) * results_.size];
    trusting_solver_->solve(window, doubtful & solver_.has_still_column(window), other);
    const Lanes answered = is_positive(other[LaneResults::trusted]);
    if (!answered.any()) return answered;
    for (Index i = 0; i < results_.size; ++i) record[i] = Lanes::select(answered, other[i], record[i]);
    return answered;
  }

  /// Deals with a lane that is not trusted, whose window ends at this row of the table.
  void settle(const LaneSummary& window, int lane, Index row) {
    const Index rows = Index(lane_of(window.count(), lane));
    const bool forgotten = plan_.decay < 1 && lane_of(window.total_weight(), lane) == 0;
    const bool has_rows = rows >= plan_.window.min_rows && !forgotten;
    if (has_rows && solver_.is_faithful(lane)) {
      plan_.store(results_.fits, row, solver_.solve_carefully(window, lane));
      if (plan_.decay < 1) refits_.suspect(row);
      return;
    }
    for (Index t = 0; t < results_.targets; ++t)
      results_.fits.store_failure(row, plan_.first_target + t, Status::no_rows, rows);
    if (has_rows) refits_.demand(row);
  }

  const RollingPlan& plan_;
  const History& history_;
  Refits& refits_;
  const LaneResults& results_;
  SummarySolver solver_;
  std::optional<SummarySolver> trusting_solver_;
  LaneTile tile_;
  const Index size_;
  const LaneBuffer summaries_, scratch_, records_;
};

/// `forecast` is null while other targets are still to come.
void fit_targets(const RollingPlan& plan, const Options& options, Fits& fits, double* forecast) {
  const History history(plan);
  const LaneResults results(fits, plan.data.y.cols);
  Refits refits(plan, options, fits);
  plan.for_each_batch([&] {
    return [&, solver =
                   SegmentSolver(plan, history, options, results, refits)](const Segment* segments) mutable {
      solver.run(segments);
      for (int lane = 0; lane < lane_count && forecast != nullptr; ++lane) {
        if (const Segment& segment = segments[lane]; segment.count > 0)
          plan.forecast_after(fits, segment.series, segment.level * plan.step, segment.count, forecast);
      }
    };
  });
  refits.run(forecast);
  if (options.cov && plan.decay < 1) correct_for_decay(plan, fits);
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
