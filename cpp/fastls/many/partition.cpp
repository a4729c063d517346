#include "fastls/many/partition.hpp"

#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/many/labels.hpp"

namespace fastls {

Partition::Partition(const Index* codes, const Index* starts, Index rows, Index groups)
    : starts_(groups), counts_(groups) {
  for (Index run = 0; run < groups; ++run)
    starts_[codes[run]] = starts[run],
    counts_[codes[run]] = (run + 1 < groups ? starts[run + 1] : rows) - starts[run];
}

Partition::Partition(const Index* codes, Index rows, Index groups) : starts_(groups), counts_(groups) {
  const Indices runs =
      find_runs({reinterpret_cast<const char*>(codes), rows, sizeof(Index), sizeof(Index)}, groups);
  Index run = 0;
  for (; run < length(runs) && counts_[codes[runs[run]]] == 0; ++run) {
    const Index first = runs[run];
    starts_[codes[first]] = first,
    counts_[codes[first]] = (run + 1 < length(runs) ? runs[run + 1] : rows) - first;
  }
  if (rows == 0 || (run > 0 && run == length(runs))) return;

  // A counting sort. Each share of the rows has its own cursor in each group.
  const Index shares =
      std::clamp<Index>(std::min(rows / (4 * groups), rows / 8192), 1, std::max(thread_count(), 32));
  const Index stride = round_up(groups, line_doubles);
  static_assert(sizeof(Index) <= sizeof(double));
  const Matrix storage(shares * stride, 1);
  Index* const cursors = reinterpret_cast<Index*>(storage.data);
  const auto for_each_row = [&](bool from_zero, auto action) {
    parallel_for(shares, 32.0 * rows, [&](Index share) {
      Index* const own = cursors + share * stride;
      if (from_zero) std::fill_n(own, groups, 0);
      for (Index i = rows * share / shares, end = rows * (share + 1) / shares; i < end; ++i)
        action(i, own[codes[i]]);
    });
  };
  const auto for_each_cursor = [&](auto action) {
    parallel_ranges(groups, 512, 16.0 * shares * groups, [&](Index first, Index count) {
      for (Index* own = cursors; own < cursors + shares * stride; own += stride) {
        for (Index group = first; group < first + count; ++group) action(group, own[group]);
      }
    });
  };
  for_each_row(true, [](Index, Index& count) { ++count; });
  std::fill(counts_.begin(), counts_.end(), 0);
  for_each_cursor([counts = counts_.data()](Index group, Index& cursor) {
    counts[group] += std::exchange(cursor, counts[group]);
  });
  std::exclusive_scan(counts_.begin(), counts_.end(), starts_.begin(), Index{0});
  for_each_cursor([starts = starts_.data()](Index group, Index& cursor) { cursor += starts[group]; });

  storage_ = Matrix(rows, 1);
  list_ = reinterpret_cast<Index*>(storage_.data);
  for_each_row(false, [list = list_](Index i, Index& cursor) { list[cursor++] = i; });
}

Indices Partition::largest_first() const {
  // Small groups can be millions, so they are sorted by counting.
  const Index sizes = std::min<Index>(groups(), 4096);
  Indices order(groups());
  if (std::is_sorted(counts_.rbegin(), counts_.rend())) {
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  Indices classes(groups());
  for (Index group = 0; group < groups(); ++group) classes[group] = sizes - std::min(counts_[group], sizes);
  const Partition by_size(classes.data(), groups(), sizes + 1);
  for (Index size_class = 0, next = 0; size_class <= sizes; ++size_class) {
    const Rows equals = by_size[size_class];
    for (Index i = 0; i < equals.count; ++i) order[next++] = equals[i];
  }
  std::stable_sort(order.begin(), order.begin() + by_size[0].count,
                   [&](Index a, Index b) { return counts_[a] > counts_[b]; });
  return order;
}

}  // namespace fastls
