#include "fastls/many/rolling.hpp"

#include <cmath>

#include "fastls/many/decayed_errors.hpp"
#include "fastls/many/history.hpp"
#include "fastls/many/nearby_windows.hpp"
#include "fastls/many/refits.hpp"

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
        earlier_(plan.data, plan.data.y.cols, plan.window.length > 0 ? plan.step : 0),
        size_(plan.summary_size()),
        summaries_(size_ * (2 + (plan.window.length == 0 ? 0 : std::ilogb(plan.step) + 1))),
        scratch_(max_reflected_rows * tile_.columns),
        records_((std::min(rows_per_store, plan.step) + 1) * results.size) {
    const bool is_plain = plan.is_even() && !plan.is_scaled && options.l2 == 0 && !options.cov;
    const Index spare_rows = (plan.window.length > 0 ? plan.window.length : plan.lengths[0]) - tile_.features;
    if (is_plain && spare_rows >= 8)
      together_ = std::min(NearbyWindows::most_windows(tile_.features), spare_rows / 2);
    if (together_ > 0) nearby_.emplace(plan.data, results);
    if (plan.decay == 1 || !plan.data.intercept) return;
    trusting_solver_.emplace(plan.data, plan.coordinates, plan.weight_spread, options, results)
        .trust_values();
  }

  void run(const Segment* segments) {
    segments_ = segments, partly_answered_ = {};
    plan_.load(tile_, segments, 0, plan_.step);
    const auto is_later = [](const Segment& segment) { return segment.level > 0; };
    if (plan_.window.length == 0 || std::none_of(segments, segments + lane_count, is_later)) return expand();
    load_earlier(summary(0), summary(1));
    add_rows(summary(0), earlier_, tile_.rows - 1, earlier_.rows), add_rows(summary(0), tile_, 0, 1);
    halve(0, 0, tile_.rows, together_);
  }

 private:
  LaneSummary summary(Index number) const {
    return {&summaries_[number * size_], tile_.features, tile_.columns};
  }
  void extend(const LaneSummary& into, const LaneSummary& base, const LaneTile& tile, Index first,
              Index end) const {
    into.extend(base, tile.row(first), &tile.weights[first], std::min(end, tile.rows) - first,
                plan_.is_even(), scratch_.data());
  }
  void add_rows(const LaneSummary& into, const LaneTile& tile, Index first, Index end) const {
    extend(into, into, tile, first, end);
  }

  /// Sets `core` to the rows before the segment that all its windows hold, and loads those before them.
  /// The i-th window holds the latter from their i-th on.
  void load_earlier(const LaneSummary& core, const LaneSummary& spare) {
    const Index step = plan_.step, window = plan_.window.length;
    history_.recall(segments_, core, spare, scratch_.data());
    plan_.load(earlier_, segments_, step - window, window - (history_.span() + 1) * step);
    add_rows(core, earlier_, 0, step);
    plan_.load(earlier_, segments_, 1 - window, step - 1);
    for (int lane = 0; lane < lane_count; ++lane) {
      const Index before_start = window - 1 - segments_[lane].level * step;
      if (before_start > 0 && before_start < step - 1) earlier_.lower_lane(lane, before_start, step - 1);
    }
  }

  /// For windows that lose no rows.
  void expand() {
    const LaneSummary window = summary(0);
    history_.recall(segments_, window, summary(1), scratch_.data());
    const auto advance = [&](const LaneSummary& into, const LaneSummary& base, Index i) {
      if (plan_.decay < 1) into.decay(Lanes::all(plan_.decay));
      extend(into, base, tile_, i, i + 1);
    };
    for (Index i = 0; i < tile_.rows && !nearby_; ++i) advance(window, window, i), finish(i, window);
    for (Index first = 0; first < tile_.rows && nearby_; first += together_) {
      const Index end = std::min(first + together_, tile_.rows);
      add_rows(window, tile_, std::max<Index>(first - together_ + 1, 0), first + 1);
      if (finish_together(window, first, end, 0)) continue;
      // On a copy, so that later windows do not depend on which way these went.
      finish(first, window);
      for (Index i = first + 1; i < end; ++i)
        advance(summary(1), i > first + 1 ? summary(1) : window, i), finish(i, summary(1));
    }
  }

  /// The summary numbered `depth` has the rows that the windows [first, end) all hold. Each half of them
  /// adds its own, so a window takes p^2 steps for each halving. Up to `together` may do without.
  void halve(Index depth, Index first, Index end, Index together) {
    const LaneSummary core = summary(depth);
    for (Index middle; end - first > 1; first = middle) {
      if (end - first <= together) {
        if (finish_together(core, first, end, end - first - 1)) return;
        together = 0;
      }
      middle = (first + end) / 2;
      extend(summary(depth + 1), core, earlier_, middle - 1, end - 1);
      halve(depth + 1, first, middle, together);
      add_rows(core, tile_, first + 1, middle + 1);
    }
    finish(first, core);
  }

  /// As `finish` on each of the windows [first, end), unless it returns false. `finish` then keeps what
  /// answers there are.
  bool finish_together(const LaneSummary& core, Index first, Index end, Index leaving) {
    check_interrupt();
    nearby_->append(earlier_, first, leaving), nearby_->append(tile_, first + 1, end - first - 1);
    if (!nearby_->solve(core, leaving, plan_.window.min_rows, solver_)) {
      partly_answered_ = {first, end - first};
      return false;
    }
    for (Index i = first; i < end; ++i) {
      const Lanes* const record = nearby_->record(i - first);
      std::copy_n(record, results_.size, record_of(i));
      for (int lane = 0; lane < lane_count; ++lane) {
        if (i < segments_[lane].count && scalars(record + LaneResults::trusted)[lane] == 0)
          store_failure(plan_.row_of(segments_[lane], i), Index(lane_of(record[LaneResults::nobs], lane)));
      }
      flush(i);
    }
    return true;
  }

  /// Takes the segments' i-th windows, in rising order.
  void finish(Index i, const LaneSummary& window) { solve(i, window, record_of(i)), flush(i); }

  Lanes* record_of(Index i) const { return &records_[i % rows_per_store * results_.size]; }

  /// Stores the records if the i-th is the last of a run.
  void flush(Index i) const {
    const Index first = i / rows_per_store * rows_per_store, end = i + 1;
    if (end < std::min(first + rows_per_store, tile_.rows)) return;
    if (size_ > 1000) check_interrupt();
    for (int lane = 0; lane < lane_count; ++lane) {
      const Segment& segment = segments_[lane];
      const Rows rows = plan_.series[segment.series].range(segment.level * plan_.step + first,
                                                           std::min(end, segment.count) - first);
      results_.store(scalars(records_.data()) + lane, results_.size * lane_count, rows, &plan_.first_target,
                     0);
    }
  }

  void store_failure(Index row, Index rows) const {
    for (Index t = 0; t < results_.targets; ++t)
      results_.fits.store_failure(row, plan_.first_target + t, Status::no_rows, rows);
  }

  void solve(Index i, const LaneSummary& window, Lanes* record) {
    const Lanes wanted = Lanes::all(double(plan_.window.min_rows) - 0.5) < window.count();
    solver_.solve(window, wanted, record);
    if (const Index place = i - partly_answered_.first; place >= 0 && place < partly_answered_.count)
      adopt(record, nearby_->record(place));
    Lanes doubtful = is_zero(record[LaneResults::trusted]);
    if (plan_.decay < 1)
      doubtful = doubtful | solver_.has_dependents() | solver_.has_faint_pivot(window, max_faded_condition);
    if (!doubtful.any()) return;
    const Lanes presumed = trusting_solver_ ? presume(window, wanted & doubtful, record) : Lanes::zero();
    for (int lane = 0; lane < lane_count; ++lane) {
      const Segment& segment = segments_[lane];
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
    return adopt(record, other);
  }

  /// Takes the lanes of `other` that are trusted, and returns their mask.
  Lanes adopt(Lanes* record, const Lanes* other) const {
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
    store_failure(row, rows);
    if (has_rows) refits_.demand(row);
  }

  const RollingPlan& plan_;
  const History& history_;
  Refits& refits_;
  const LaneResults& results_;
  SummarySolver solver_;
  std::optional<SummarySolver> trusting_solver_;
  std::optional<NearbyWindows> nearby_;
  Index together_ = 0;
  Rows partly_answered_;
  LaneTile tile_, earlier_;
  const Segment* segments_ = nullptr;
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
