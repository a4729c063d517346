#include "fastls/many/history.hpp"

#include <cmath>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {

History::History(const RollingPlan& plan)
    : plan_(plan),
      span_(plan.window.length > 0 ? plan.window.length / plan.step - 1 : (plan.lengths[0] - 1) / plan.step) {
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
  const Segments blocks(counts_, span_);
  const double flops = 8.0 * total * plan.summary_size() * (plan.data.x.cols + 16);
  parallel_for(ceil_div(blocks.count(), lane_count), flops,
               [&](Index batch) { accumulate(blocks.batch<lane_count>(batch).data()); });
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
        const LaneBuffer storage(size + tile.columns);
        const LaneSummary summary{storage.data(), features, tile.columns};
        summary.clear();
        for (Index i = 0; i < tile.rows; ++i) {
          if (plan_.decay < 1) summary.decay(plan_.decay);
          summary.add(tile.row(i), tile.weights[i], &storage[size]);
        }
        scatter(prefixes_, places, summary);
      });
}

void History::accumulate(const Segment* blocks) {
  const Index features = plan_.data.x.cols, columns = features + plan_.data.y.cols,
              size = plan_.summary_size();
  const LaneBuffer storage(2 * size + columns);
  const LaneSummary sum{storage.data(), features, columns}, next{&storage[size], features, columns};
  const double decay = std::exp2(-double(plan_.step) / plan_.window.halflife);
  Index longest = 0;
  for (int lane = 0; lane < lane_count; ++lane) longest = std::max(longest, blocks[lane].count);
  const auto scan = [&](View out, bool backward) {
    sum.clear();
    for (Index i = 0; i < longest; ++i) {
      check_interrupt();
      Index places[lane_count];
      for (int lane = 0; lane < lane_count; ++lane) {
        const Segment& block = blocks[lane];
        places[lane] = i < block.count ? firsts_[block.series] + block.level * span_ +
                                             (backward ? block.count - 1 - i : i)
                                       : -1;
      }
      gather(prefixes_, places, next);
      if (decay < 1) sum.decay(decay);
      sum.merge(next, &storage[2 * size]);
      scatter(out, places, sum);
    }
  };
  if (suffixes_.cols > 0) scan(suffixes_, true);
  scan(prefixes_, false);
}

void History::recall(const Segment* segments, const LaneSummary& out, const LaneSummary& spare,
                     Lanes* scratch) const {
  Index lasts[lane_count], firsts[lane_count];
  bool straddles = false;
  for (int lane = 0; lane < lane_count; ++lane) {
    const Segment& segment = segments[lane];
    const Index first = segment.level - span_;
    lasts[lane] = span_ > 0 && segment.level > 0 ? firsts_[segment.series] + segment.level - 1 : -1;
    firsts[lane] = lasts[lane] >= 0 && first > 0 && first % span_ != 0 ? firsts_[segment.series] + first : -1;
    straddles |= firsts[lane] >= 0;
  }
  gather(prefixes_, lasts, out);
  if (!straddles) return;
  gather(suffixes_, firsts, spare);
  out.merge(spare, scratch);
}

void History::gather(View stored, const Index* places, const LaneSummary& out) const {
  out.clear();
  for (int lane = 0; lane < lane_count; ++lane) {
    for (Index i = 0; i < stored.rows && places[lane] >= 0; ++i)
      scalars(out.data + i)[lane] = stored(i, places[lane]);
  }
}

void History::scatter(View stored, const Index* places, const LaneSummary& summary) const {
  for (int lane = 0; lane < lane_count; ++lane) {
    for (Index i = 0; i < stored.rows && places[lane] >= 0; ++i)
      stored(i, places[lane]) = scalars(summary.data + i)[lane];
  }
}

}  // namespace fastls
