/// How a pass over the rows is shared among threads.
#pragma once

#include "fastls/core/parallel.hpp"
#include "fastls/reduce/packer.hpp"

namespace fastls {

/// Runs of rows with a partial result each. They follow from the shape alone, and are merged in a
/// fixed order, so the bits do not depend on the number of threads.
class Chunks {
 public:
  static constexpr Index max_count = 64;

  /// At most `limit` chunks, in stripes of at most `stripe_rows`. Their number is a power of 2, to
  /// divide evenly among cores.
  Chunks(Index rows, Index stripe_rows, double flops, Index limit = max_count) : rows_(rows), flops_(flops) {
    while (2 * count_ <= std::min({limit, max_count, rows / line_doubles}) &&
           flops >= count_ * min_parallel_flops)
      count_ *= 2;
    const Index stripes = count_ * std::max<Index>(ceil_div(rows, count_ * stripe_rows), 1);
    stripe_rows_ = std::max(round_up(ceil_div(rows, stripes), line_doubles), line_doubles);
  }

  Index count() const { return count_; }
  Index stripe_rows() const { return stripe_rows_; }

  /// A chunk's first row, which is on a cache line. That of chunk `count()` is the end.
  Index start(Index chunk) const {
    return chunk == count_ ? rows_ : rows_ * chunk / count_ / line_doubles * line_doubles;
  }

  /// Calls `body(first, count)` on the rows of each of a chunk's stripes.
  template <class Body>
  void for_each_range(Index chunk, const Body& body) const {
    const Index end = start(chunk + 1);
    for (Index first = start(chunk); first < end; first += stripe_rows_)
      body(first, std::min(stripe_rows_, end - first));
  }

  template <class Body>
  void for_each_stripe(const Packer& packer, Index chunk, const Body& body) const {
    for_each_range(chunk, [&](Index first, Index count) { body(packer.stripe(first, count)); });
  }

  /// Makes a part of each chunk with `summarise(chunk)`, and folds them pairwise with `merge(into, from)`.
  template <class Summarise, class Merge>
  auto reduce(const Summarise& summarise, const Merge& merge, double merge_flops = 0) const {
    if (count_ == 1) return summarise(0);
    Array<decltype(summarise(0))> parts(count_);
    parallel_for(count_, flops_, [&](Index chunk) { parts[chunk] = summarise(chunk); });
    for (Index gap = 1; gap < count_; gap *= 2) {
      const Index pairs = count_ / (2 * gap);
      parallel_for(pairs, pairs * merge_flops,
                   [&](Index pair) { merge(parts[2 * gap * pair], parts[2 * gap * pair + gap]); });
    }
    return std::move(parts[0]);
  }

 private:
  Index rows_;
  double flops_;
  Index count_ = 1, stripe_rows_;
};

/// At least 256, and more while the tile stays in the first-level cache: a stripe has its overheads.
inline Index usual_rows(Index columns) {
  constexpr Index tile_entries = 2560;
  return std::clamp<Index>(tile_entries / std::max<Index>(columns, 1) / 32 * 32, 256, 1024);
}

/// Rows of a stripe whose tile of this many columns stays in the second-level cache.
inline Index cached_rows(Index columns) {
  constexpr Index tile_entries = 32 * 1024;
  return std::clamp<Index>(tile_entries / std::max<Index>(columns, 1) / 32 * 32, 32, usual_rows(columns + 2));
}

/// Many targets are packed this many at a time, while the predictors' tile stays in cache.
inline constexpr Index target_group = 48;

}  // namespace fastls
