#include "fastls/sparse/grouped_lines.hpp"

#include <new>
#include <numeric>

#include "fastls/sparse/bundle.hpp"

namespace fastls {
namespace {

// Lines this long or longer keep their order.
constexpr Index long_line = 127;

// Handing a run's products from core to core costs as much as this many entries, besides their number.
constexpr Index run_overhead = 3000;

bool is_worth_sorting(const Compressed& x) {
  constexpr Index samples = 512, entries_per_surprise = 100;
  Index surprises = 0, entries = 0;
  for (Index i = 1; i < x.lines; i += ceil_div(x.lines, samples))
    surprises += x.line(i).count != x.line(i - 1).count, entries += x.line(i).count;
  return x.entries() <= max_copied_entries && surprises * entries_per_surprise > entries;
}

/// Each block of lines keeps its place, so it is read from memory in order and from cache out of order.
void sort_block(const Compressed& x, Index first, Index count, const Compressed& sorted, Position* order) {
  const auto key = [&](Index i) { return std::min(x.line(i).count, long_line); };
  Index next[long_line + 1] = {};
  for (Index i = first; i < first + count; ++i) ++next[key(i)];
  std::exclusive_scan(std::begin(next), std::end(next), next, first);
  for (Index i = first; i < first + count; ++i) order[next[key(i)]++] = Position(i);
  const Index lead = x.starts[first + count] - x.starts[first];
  for (Index i = first, place = x.starts[first]; i < first + count; ++i) {
    const SparseColumn line = x.line(order[i]);
    sorted.starts[i] = place;
    for_each_vector(line.count, [&](Index k, auto load, auto store) FASTLS_INLINE_LAMBDA {
      fetch(x.positions + place + lead + k), fetch(x.values + place + lead + k);
      store(sorted.values + place + k, load(line.values + k));
    });
    std::copy_n(line.rows, line.count, sorted.positions + place);
    place += line.count;
  }
}

}  // namespace

GroupedLines::GroupedLines(Compressed matrix)
    : x(matrix), segments(x), groups(segments.count()), runs(LineRuns(x, x.width + run_overhead).count()) {
  try {
    if (is_worth_sorting(matrix)) x = Compressed::with_room(x.lines, x.width, x.entries());
  } catch (const std::bad_alloc&) {
    // The copy only saves time.
  }
  if (x.starts != matrix.starts) {
    order.reset(new Position[x.lines]);
    segments.for_each([&](Index, Index first, Index end) {
      constexpr Index block = 1024;
      for (; first < end; first += block)
        sort_block(matrix, first, std::min(block, end - first), x, order.get());
    });
  }
  matrix = {};
  segments.for_each([&](Index segment, Index first, Index end) {
    const Index most = (end - first) / 16;
    Array<Group> found;
    for_each_group(segment, [&](Group group) {
      if (length(found) <= most) found.push_back(group);
    });
    if (length(found) <= most) groups[segment] = std::move(found);
  });
  if (const Index bands = BandedEntries::bands_for(x, segments, runs); bands > 1)
    banded = BandedEntries::of(x, segments, x.even_bands(bands));
}

}  // namespace fastls
