// A transpose does not depend on how the work is cut, so that may follow the number of threads.
#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/sparse/banded_entries.hpp"
#include "fastls/sparse/ranges.hpp"

namespace fastls {
namespace {

/// For each run of lines and each position, where the run's first entry there belongs in `result`.
Array<Indices> plan(const Compressed& matrix, const LineRuns& runs, const Compressed& result) {
  Array<Indices> cursors(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    Index* counts = (cursors[run] = Indices(matrix.width)).data();
    const Position* positions = matrix.positions;
    for (Index k = matrix.starts[first], last = matrix.starts[end]; k < last; ++k) ++counts[positions[k]];
  });
  const auto entries_in = [&](Index first, Index end) {
    Index total = 0;
    for (const Indices& counts : cursors)
      total = std::accumulate(counts.begin() + first, counts.begin() + end, total);
    return total;
  };
  place_ranges(
      matrix.width, 0.7 * double(runs.count()), entries_in, [](Index) {},
      [&](Index first, Index end, Index place) {
        for (Index j = first; j < end; ++j) {
          result.starts[j] = place;
          for (Indices& counts : cursors) place += std::exchange(counts[j], place);
        }
      });
  return cursors;
}

/// `label(line, entry)` gives an entry's position in the result.
template <class Label>
Compressed transpose_by_runs(const Compressed& matrix, const Label& label) {
  // More threads are worth more cursors.
  const LineRuns runs(matrix, matrix.width / std::clamp(thread_count() / 2, 1, 16));
  const Compressed result = Compressed::with_room(matrix.width, matrix.lines, matrix.entries());
  Array<Indices> cursors = plan(matrix, runs, result);
  runs.for_each([&cursors, matrix, result, label](Index run, Index first, Index end) {
    constexpr Index ahead = 12;
    Index* cursor = cursors[run].data();
    for (Index i = first, final = matrix.starts[end] - 1; i < end; ++i) {
      for (Index k = matrix.starts[i], last = matrix.starts[i + 1]; k < last; ++k) {
        const Index upcoming = cursor[matrix.positions[std::min(k + ahead, final)]];
        fetch(result.positions + upcoming), fetch(result.values + upcoming);
        const Index place = cursor[matrix.positions[k]]++;
        result.positions[place] = label(i, k), result.values[place] = matrix.values[k];
      }
    }
  });
  return result;
}

/// Moves the entries from `next` on in each line, up to a position.
void move_band(const Compressed matrix, const Compressed result, Index end, Index* next, Index* cursor,
               Index visit) {
  for (Index i = 0; i < matrix.lines; ++i) {
    // The processor cannot foresee the jumps from line to line.
    const Index upcoming = next[std::min(i + 3, matrix.lines - 1)];
    for (Index k = upcoming; k < upcoming + std::min<Index>(visit + 16, 128); k += 2 * line_doubles)
      fetch(matrix.positions + k), fetch(matrix.values + k), fetch(matrix.values + k + line_doubles);
    Index k = next[i];
    for (const Index last = matrix.starts[i + 1]; k < last && matrix.positions[k] < end; ++k) {
      const Index place = cursor[matrix.positions[k]]++;
      result.positions[place] = Position(i), result.values[place] = matrix.values[k];
    }
    next[i] = k;
  }
}

/// For long lines: cuts them into bands of positions, so that the writes of each stay in cache.
Compressed transpose_by_bands(const Compressed& matrix, Index band_entries) {
  const Compressed result = Compressed::with_room(matrix.width, matrix.lines, matrix.entries());
  const Indices bounds = matrix.even_bands(thread_count());
  const std::unique_ptr<Index[]> cursors(new Index[matrix.width]);
  parallel_for(length(bounds) - 1, infinity, [&, matrix](Index task) {
    const Index low = bounds[task], high = bounds[task + 1];
    Index* const cursor = cursors.get();
    std::fill(cursor + low, cursor + high, 0);
    Indices next(matrix.lines);
    Index place = 0;
    for (Index i = 0; i < matrix.lines; ++i) {
      const Index before = low > 0 ? matrix.line(i).seek(low) : 0;
      place += before, next[i] = matrix.starts[i] + before;
    }
    for (Index i = 0; i < matrix.lines; ++i) {
      const Position* const upcoming = matrix.positions + next[std::min(i + 3, matrix.lines - 1)];
      fetch(upcoming), fetch(upcoming + 16), fetch(upcoming + 32);
      for (Index k = next[i], last = matrix.starts[i + 1]; k < last && matrix.positions[k] < high; ++k)
        ++cursor[matrix.positions[k]];
    }
    for (Index end = low; end < high;) {
      check_interrupt();
      const Index from = place;
      for (; end < high && place < from + band_entries; ++end)
        result.starts[end] = place, place += std::exchange(cursor[end], place);
      // Written in order, the band comes into cache several times sooner than by scattered writes.
      std::fill(result.positions + from, result.positions + place, 0);
      std::fill(result.values + from, result.values + place, 0.0);
      move_band(matrix, result, end, next.data(), cursor, band_entries / matrix.lines);
    }
  });
  return result;
}

Compressed transpose_banded(const Compressed& matrix, const BandedEntries& banded, Index segments) {
  const Compressed result = Compressed::with_room(matrix.width, matrix.lines, matrix.entries());
  parallel_for(banded.bands(), infinity, [&, result](Index band) {
    const Index low = banded.first_position(band);
    Indices cursors(banded.first_position(band + 1) - low);
    banded.for_each(0, segments, band, [&](const auto& entry) { ++cursors[entry.position() - low]; });
    for (Index j = 0, place = banded.entries_before(band); j < length(cursors); ++j)
      result.starts[low + j] = place, place += std::exchange(cursors[j], place);
    banded.for_each(0, segments, band, [&](const auto& entry) {
      const Index place = cursors[entry.position() - low]++;
      result.positions[place] = entry.line(), result.values[place] = entry.value;
    });
  });
  return result;
}

}  // namespace

Compressed Compressed::transposed() const {
  constexpr Index cached_entries = 48 * 1024, max_band_entries = 512 * 1024, entries_per_visit = 16;
  const Index band_entries = std::max(cached_entries, entries_per_visit * lines);
  if (lines < width && band_entries <= std::min(entries() / std::max(4, thread_count()), max_band_entries))
    return transpose_by_bands(*this, band_entries);
  const LineRuns segments(*this);
  const Index runs = LineRuns(*this, width).count();
  if (const Index bands = BandedEntries::bands_for(*this, segments, runs); bands > 1) {
    if (const auto banded = BandedEntries::of(*this, segments, even_bands(bands * runs)))
      return transpose_banded(*this, *banded, segments.count());
  }
  return transpose_by_runs(*this, [](Index line, Index) { return Position(line); });
}

Compressed Compressed::regrouped(const Position* labels, Index label_count) const {
  Compressed result = transpose_by_runs(*this, [labels](Index, Index entry) { return labels[entry]; });
  result.width = label_count;
  return result;
}

}  // namespace fastls
