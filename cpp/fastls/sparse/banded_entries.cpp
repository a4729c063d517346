#include "fastls/sparse/banded_entries.hpp"

namespace fastls {

Index BandedEntries::bands_for(const Compressed& x, const LineRuns& segments, Index runs) {
  // Going by bands is about twice the work.
  constexpr Index min_bands = 4, min_segments = 16;
  const Index bands = std::min<Index>(thread_count(), segments.count()) / runs;
  return bands >= min_bands && segments.count() >= min_segments && x.entries() <= max_copied_entries ? bands
                                                                                                     : 1;
}

std::optional<BandedEntries> BandedEntries::of(const Compressed& x, const LineRuns& segments,
                                               Indices bounds) {
  try {
    return BandedEntries(x, segments, std::move(bounds));
  } catch (const std::bad_alloc&) {
    return {};
  }
}

BandedEntries::BandedEntries(const Compressed& x, const LineRuns& segments, Indices bounds)
    : bounds_(std::move(bounds)),
      storage_(x.entries() * Index(sizeof(Entry) / sizeof(double)), 1),
      starts_(segments.count() * bands() + 1) {
  const Index bands = this->bands();
  Array<std::uint8_t> band_of(x.width);
  for (Index band = 0; band < bands; ++band)
    std::fill(band_of.begin() + bounds_[band], band_of.begin() + bounds_[band + 1], std::uint8_t(band));
  Entry* const entries = reinterpret_cast<Entry*>(storage_.data);
  starts_.back() = entries + x.entries();
  segments.for_each([&](Index segment, Index first, Index end) {
    Indices next(bands);
    for (Index k = x.starts[first], last = x.starts[end]; k < last; ++k) ++next[band_of[x.positions[k]]];
    for (Index band = 0, place = x.starts[first]; band < bands; ++band) {
      starts_[segment * bands + band] = entries + place;
      place += std::exchange(next[band], place);
    }
    for (Index i = first; i < end; ++i) {
      const SparseColumn line = x.line(i);
      fetch_after(line);
      for (Index k = 0; k < line.count; ++k)
        entries[next[band_of[line.rows[k]]]++] = {{Position(i), line.rows[k]}, line.values[k]};
    }
  });
}

Index BandedEntries::entries_before(Index band) const {
  Index count = 0;
  for (Index tile = 0; tile + 1 < length(starts_); tile += bands())
    count += starts_[tile + band] - starts_[tile];
  return count;
}

}  // namespace fastls
