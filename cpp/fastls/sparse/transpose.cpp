#include "fastls/core/interrupt.hpp"
#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/compressed.hpp"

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
  for (Index j = 0, place = 0, width = matrix.width; j < width; ++j) {
    result.starts[j] = place;
    for (Indices& counts : cursors) place += std::exchange(counts[j], place);
  }
  return cursors;
}

/// `label(line, entry)` gives an entry's position in the result.
template <class Label>
Compressed transpose_by_runs(const Compressed& matrix, const Label& label) {
  const LineRuns runs(matrix, matrix.width);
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
  Indices cursors = std::move(plan(matrix, LineRuns(matrix, matrix.width), result)[0]);
  // The result does not depend on the bands, so those may follow the number of threads.
  const Index tasks = thread_count(), each = ceil_div(matrix.entries(), tasks * band_entries);
  const auto start_of = [&](Index band) {
    const Index entry = ceil_div(matrix.entries(), tasks * each) * band;
    return std::lower_bound(result.starts, result.starts + result.lines, entry) - result.starts;
  };
  parallel_for(tasks, infinity, [&](Index task) {
    Indices next(matrix.starts, matrix.starts + matrix.lines);
    for (Index i = 0, first = start_of(task * each); i < matrix.lines && task > 0; ++i)
      next[i] += matrix.line(i).seek(first);
    for (Index band = task * each; band < (task + 1) * each; ++band) {
      check_interrupt();
      const Index end = start_of(band + 1), from = result.starts[start_of(band)], to = result.starts[end];
      // Written in order, the band comes into cache several times sooner than by scattered writes.
      std::fill(result.positions + from, result.positions + to, 0);
      std::fill(result.values + from, result.values + to, 0.0);
      move_band(matrix, result, end, next.data(), cursors.data(), band_entries / matrix.lines);
    }
  });
  return result;
}

}  // namespace

Compressed Compressed::transposed() const {
  constexpr Index cached_entries = 48 * 1024, max_band_entries = 512 * 1024, entries_per_visit = 16;
  const Index band_entries = std::max(cached_entries, entries_per_visit * lines);
  if (lines < width && band_entries <= std::min(entries() / 4, max_band_entries))
    return transpose_by_bands(*this, band_entries);
  return transpose_by_runs(*this, [](Index line, Index) { return Position(line); });
}

Compressed Compressed::regrouped(const Position* labels, Index label_count) const {
  Compressed result = transpose_by_runs(*this, [labels](Index, Index entry) { return labels[entry]; });
  result.width = label_count;
  return result;
}

}  // namespace fastls
