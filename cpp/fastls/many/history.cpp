#include "fastls/many/history.hpp"

#include <cmath>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {

History::History(const RollingPlan& plan)
    : plan_(plan),
      span_(plan.window.length > 0 ? plan.window.length / plan.step - 1 : (plan.lengths[0] - 1) / plan.step),
      block_(plan.window.length > 0 ? span_ : Index(std::ceil(std::sqrt(double(span_))))) {
  if (span_ == 0) return;
  Index total = 0;
  for (const Index rows : plan.lengths) {
    if (rows <= plan.step) break;
    firsts_.push_back(total), counts_.push_back((rows - 1) / plan.step);
    total += counts_.back();
  }
  prefixes_ = Matrix(plan.summary_size(), total);
  if (plan.window.length > 0 && span_ > 1) suffixes_ = Matrix(plan.summary_size(), total);
  summarise_segments();
  if (span_ == 1) return;
  if (suffixes_.cols > 0) scan(suffixes_, counts_, block_, 1, true);
  scan(prefixes_, counts_, block_, 1, false);
  if (plan.window.length > 0) return;
  Indices whole_blocks;
  for (Index i = 0; i < length(counts_) && counts_[i] >= 2 * block_; ++i)
    whole_blocks.push_back(counts_[i] / block_);
  scan(prefixes_, whole_blocks, block_, block_, false);
}

double History::decay_over(Index segments) const {
  return std::exp2(-double(segments * plan_.step) / plan_.window.halflife);
}

void History::summarise_segments() {
  const Segments segments(counts_, 1);
  const Index features = plan_.data.x.cols, size = plan_.summary_size();
  parallel_for(
      ceil_div(segments.count(), lane_count), 32.0 * segments.count() * plan_.step * size, [&](Index batch) {
        const auto chosen = segments.batch<lane_count>(batch);
        Index places[lane_count];
        for (int lane = 0; lane < lane_count; ++lane)
          places[lane] = chosen[lane].count > 0 ? firsts_[chosen[lane].series] + chosen[lane].level : -1;
        LaneTile tile(plan_.data, plan_.data.y.cols, plan_.step);
        plan_.load(tile, chosen.data(), 0, plan_.step);
        const LaneBuffer storage(size + max_reflected_rows * tile.columns);
        const LaneSummary summary{storage.data(), features, tile.columns};
        summary.clear();
        if (plan_.decay == 1)
          summary.extend(summary, tile.row(0), tile.weights.data(), tile.rows, plan_.is_even(),
                         &storage[size]);
        for (Index i = 0; i < tile.rows && plan_.decay < 1; ++i) {
          summary.decay(Lanes::all(plan_.decay));
          summary.add(tile.row(i), tile.weights[i], &storage[size]);
        }
        scatter(prefixes_, places, summary);
      });
}

void History::scan(View out, const Indices& counts, Index together, Index gap, bool backward) const {
  const Index features = plan_.data.x.cols, columns = features + plan_.data.y.cols,
              size = plan_.summary_size();
  const Segments runs(counts, together);
  const double flops = 8.0 * runs.count() * together * size * (features + 16);
  parallel_for(ceil_div(runs.count(), lane_count), flops, [&](Index batch) {
    const auto chosen = runs.batch<lane_count>(batch);
    const LaneBuffer storage(2 * size + max_reflected_rows * columns);
    const LaneSummary sum{storage.data(), features, columns}, next{&storage[size], features, columns};
    for (Index i = 0;
         std::any_of(chosen.begin(), chosen.end(), [i](const Segment& run) { return i < run.count; }); ++i) {
      check_interrupt();
      Index places[lane_count];
      for (int lane = 0; lane < lane_count; ++lane) {
        const Segment& run = chosen[lane];
        const Index item = run.level * together + (backward ? run.count - 1 - i : i);
        places[lane] = i < run.count ? firsts_[run.series] + (item + 1) * gap - 1 : -1;
      }
      gather(prefixes_, places, i == 0 ? sum : next);
      if (i > 0 && plan_.decay < 1) sum.decay(Lanes::all(decay_over(gap)));
      if (i > 0) sum.merge(next, plan_.is_even(), &storage[2 * size]);
      scatter(out, places, sum);
    }
  });
}

void History::recall(const Segment* segments, const LaneSummary& out, const LaneSummary& spare,
                     Lanes* scratch) const {
  // The block of the last segment holds the later ones. Those of earlier blocks are stored at `rests`.
  const bool expands = plan_.window.length == 0;
  Index lasts[lane_count], rests[lane_count];
  double decays[lane_count];
  for (int lane = 0; lane < lane_count; ++lane) {
    const Index level = segments[lane].level, inside = span_ > 0 ? level % block_ : 0;
    const Index start = span_ > 0 && level > 0 ? firsts_[segments[lane].series] : -1;
    lasts[lane] = start >= 0 ? start + level - 1 : -1;
    rests[lane] = inside > 0 && level > block_ ? start + (expands ? level - inside - 1 : level - span_) : -1;
    decays[lane] = plan_.decay < 1 ? decay_over(inside) : 1;
  }
  if (*std::max_element(rests, rests + lane_count) < 0) return gather(prefixes_, lasts, out);
  // The older takes in the newer: a faded column needs its pivot in place, or its products underflow.
  gather(expands ? prefixes_ : suffixes_, rests, out), gather(prefixes_, lasts, spare);
  if (plan_.decay < 1) out.decay(Lanes::load(decays));
  out.merge(spare, plan_.is_even(), scratch);
}

void History::gather(View stored, const Index* places, const LaneSummary& out) const {
  if (stored.rows == 0) return out.clear();
  for_each_vector(stored.rows, [&](Index i, auto load, auto) {
    Lanes square[lane_count];
    for (int lane = 0; lane < lane_count; ++lane)
      square[lane] = places[lane] >= 0 ? load(&stored(i, places[lane])) : Lanes::zero();
    transpose(square);
    for (int k = 0; k < lane_count; ++k) {
      if (i + k < stored.rows) out.data[i + k] = square[k];
    }
  });
}

void History::scatter(View stored, const Index* places, const LaneSummary& summary) const {
  for_each_vector(stored.rows, [&](Index i, auto, auto store) {
    Lanes square[lane_count];
    for (int k = 0; k < lane_count; ++k) square[k] = summary.data[std::min(i + k, stored.rows - 1)];
    transpose(square);
    for (int lane = 0; lane < lane_count; ++lane) {
      if (places[lane] >= 0) store(&stored(i, places[lane]), square[lane]);
    }
  });
}

}  // namespace fastls
