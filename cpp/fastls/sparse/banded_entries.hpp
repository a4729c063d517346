/// A copy of a matrix's entries, cut by segments of lines and by bands of positions. A task that takes a band
/// owns what belongs to its positions, and meets their entries in the order of the lines. That gives work to
/// more threads than could each have a table of all the positions, and changes no bit.
#pragma once

#include <optional>

#include "fastls/core/matrix.hpp"
#include "fastls/sparse/bundle.hpp"

namespace fastls {

class BandedEntries {
 public:
  struct Entry {
    Position place[2];  // The line, and the position.
    double value;

    Position line() const { return place[0]; }
    Position position() const { return place[1]; }
  };

  static constexpr Index max_bands = 256;

  /// Into how many bands to cut each of so many runs of segments: 1 unless that is worth the copy.
  static Index bands_for(const Compressed& x, const LineRuns& segments, Index runs);

  /// Gives nothing if the memory is refused.
  static std::optional<BandedEntries> of(const Compressed& x, const LineRuns& segments, Indices bounds);

  Index bands() const { return length(bounds_) - 1; }
  Index first_position(Index band) const { return bounds_[band]; }
  Index entries_before(Index band) const;

  /// Calls `body(entry)` on a band of the segments from `first` up to `end`, and `ahead(entry)` on every
  /// fourth, to fetch what later ones need.
  template <class Body, class Ahead>
  FASTLS_INLINE void for_each(Index first, Index end, Index band, const Body& body,
                              const Ahead& ahead) const {
    for (Index tile = first * bands() + band; first < end; ++first, tile += bands()) {
      constexpr Index lead = 384, together = cache_line / sizeof(Entry);
      const Entry *entry = starts_[tile], *const last = starts_[tile + 1];
      const Entry* const next = first + 1 < end ? starts_[tile + bands()] : last;
      for (; last - entry >= together; entry += together) {
        fetch(last - entry > lead ? entry + lead : next + (lead - (last - entry)));
        ahead(*entry);
        FASTLS_UNROLL for (int k = 0; k < together; ++k) body(entry[k]);
      }
      for (; entry < last; ++entry) body(*entry);
    }
  }
  template <class Body>
  void for_each(Index first, Index end, Index band, const Body& body) const {
    for_each(first, end, band, body, [](const Entry&) {});
  }

 private:
  BandedEntries(const Compressed& x, const LineRuns& segments, Indices bounds);

  Indices bounds_;
  Matrix storage_;
  Array<Entry*> starts_;
};

}  // namespace fastls
