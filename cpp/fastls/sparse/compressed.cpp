#include "fastls/sparse/compressed.hpp"

#include <numeric>

#include "fastls/core/lanes.hpp"

namespace fastls {
namespace {

/// Each run of lines counts its entries at every position, and so learns where it is to put them.
Compressed transpose_by_counting(const Compressed& matrix) {
  const LineRuns runs(matrix, matrix.width);
  Array<Indices> cursors(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    Indices& counts = cursors[run] = Indices(matrix.width);
    for (Index k = matrix.starts[first], last = matrix.starts[end]; k < last; ++k)
      ++counts[matrix.positions[k]];
  });
  Indices lengths(matrix.width);
  for (Indices& counts : cursors) {
    for (Index j = 0; j < matrix.width; ++j) lengths[j] += std::exchange(counts[j], lengths[j]);
  }
  const Compressed result = Compressed::with_lengths(lengths, matrix.lines);
  runs.for_each([&](Index run, Index first, Index end) {
    Index* cursor = cursors[run].data();
    for (Index j = 0; j < matrix.width; ++j) cursor[j] += result.starts[j];
    for (Index i = first; i < end; ++i) {
      const SparseColumn line = matrix.line(i);
      for (Index k = 0; k < line.count; ++k) {
        const Index place = cursor[line.rows[k]]++;
        result.positions[place] = Position(i), result.values[place] = line.values[k];
      }
    }
  });
  return result;
}

/// For long lines: cuts them into bands of positions, so that the writes of each stay in cache.
Compressed transpose_by_bands(const Compressed& matrix, Index bands) {
  const Index step = ceil_div(matrix.width, bands);
  constexpr Index bands_per_task = 8;
  Indices lengths(matrix.width);
  parallel_ranges(matrix.width, step * bands_per_task, infinity, [&](Index first, Index count) {
    for (Index i = 0; i < matrix.lines; ++i) {
      const SparseColumn line = matrix.line(i);
      for (Index k = line.seek(first); k < line.count && line.rows[k] < first + count; ++k)
        ++lengths[line.rows[k]];
    }
  });
  const Compressed result = Compressed::with_lengths(lengths, matrix.lines);
  parallel_ranges(matrix.width, step * bands_per_task, infinity, [&](Index first, Index count) {
    Indices next(matrix.lines);
    for (Index i = 0; i < matrix.lines; ++i) next[i] = matrix.starts[i] + matrix.line(i).seek(first);
    for (Index start = first; start < first + count; start += step) {
      const Index end = std::min(start + step, first + count);
      for (Index i = 0; i < matrix.lines; ++i) {
        // The processor cannot foresee the jumps from line to line.
        const Index upcoming = next[std::min(i + 4, matrix.lines - 1)];
        for (Index k = upcoming; k < upcoming + 6 * line_doubles; k += line_doubles)
          prefetch(reinterpret_cast<const char*>(matrix.positions + k)),
              prefetch(reinterpret_cast<const char*>(matrix.values + k));
        Index k = next[i];
        for (const Index last = matrix.starts[i + 1]; k < last && matrix.positions[k] < end; ++k) {
          const Position j = matrix.positions[k];
          const Index place = result.starts[j + 1] - lengths[j]--;
          result.positions[place] = Position(i), result.values[place] = matrix.values[k];
        }
        next[i] = k;
      }
    }
  });
  return result;
}

}  // namespace

Compressed Compressed::with_room(Index lines, Index width, Index entries) {
  const std::size_t bytes = (lines + 1) * sizeof(Index) + entries * (sizeof(double) + sizeof(Position));
  Compressed matrix{lines, width};
  matrix.storage.reset(allocate(bytes), [bytes](void* block) { release(block, bytes); });
  matrix.starts = static_cast<Index*>(matrix.storage.get());
  matrix.values = reinterpret_cast<double*>(matrix.starts + lines + 1);
  matrix.positions = reinterpret_cast<Position*>(matrix.values + entries);
  matrix.starts[lines] = entries;
  return matrix;
}

Compressed Compressed::with_lengths(const Indices& lengths, Index width) {
  const Compressed matrix =
      with_room(length(lengths), width, std::accumulate(lengths.begin(), lengths.end(), Index{0}));
  matrix.starts[0] = 0;
  std::partial_sum(lengths.begin(), lengths.end(), matrix.starts + 1);
  return matrix;
}

Compressed Compressed::transposed() const {
  constexpr Index cached_entries = 64 * 1024, min_entries_per_visit = 32, min_bands = 16;
  const Index bands = std::min(entries() / cached_entries, entries() / (min_entries_per_visit * lines + 1));
  return lines < width && bands >= min_bands ? transpose_by_bands(*this, bands / min_bands * min_bands)
                                             : transpose_by_counting(*this);
}

LineRuns::LineRuns(const Compressed& matrix, Index overhead) {
  // Some 10 microseconds' worth, and enough runs for a large machine.
  constexpr Index min_run_work = 8 * 1024, max_runs = 32, work_per_overhead = 16;
  const auto work_before = [&](Index line) { return matrix.starts[line] + 2 * line; };
  const Index work = work_before(matrix.lines);
  Index runs = work >= std::max(2 * min_run_work, overhead) ? 2 : 1;
  while (runs < max_runs && work >= 2 * runs * std::max(min_run_work, work_per_overhead * overhead))
    runs *= 2;
  for (Index run = 0; run < runs; ++run) {
    const auto is_earlier = [&](const Index& start) {
      return work_before(&start - matrix.starts) < work / runs * run;
    };
    bounds_.push_back(std::partition_point(matrix.starts, matrix.starts + matrix.lines, is_earlier) -
                      matrix.starts);
  }
  bounds_.push_back(matrix.lines);
}

}  // namespace fastls
