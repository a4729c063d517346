/// Loops over the entries of long vectors, on all threads. The ranges follow from the length alone, so
/// sums over them do not depend on the number of threads. `cost` is an entry's, roughly, in nanoseconds.
#pragma once

#include <array>
#include <functional>

#include "fastls/core/parallel.hpp"

namespace fastls {

inline constexpr Index max_ranges = 32;

inline Index range_size(Index count) {
  return std::max<Index>(round_up(ceil_div(count, max_ranges), 64), 512);
}

/// Calls `body(first, end)`.
template <class Body>
void for_ranges(Index count, double cost, const Body& body) {
  constexpr double flops_per_nanosecond = 50;
  parallel_ranges(count, range_size(count), flops_per_nanosecond * cost * double(count),
                  [&](Index first, Index size) { body(first, first + size); });
}

/// Folds what `body(first, end)` returns.
template <class Body, class Merge = std::plus<>>
auto fold_ranges(Index count, double cost, const Body& body, const Merge& merge = {}) {
  const Index size = range_size(count);
  if (count <= size) return body(Index{0}, count);
  std::array<decltype(body(count, count)), max_ranges> parts;
  for_ranges(count, cost, [&](Index first, Index end) { parts[first / size] = body(first, end); });
  for (Index range = 1; range * size < count; ++range) parts[0] = merge(parts[0], parts[range]);
  return parts[0];
}

/// Calls `body(i)`.
template <class Body>
void for_each_index(Index count, double cost, const Body& body) {
  for_ranges(count, cost, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) body(i);
  });
}

/// Folds what `body(i)` returns, from a `start` that changes nothing.
template <class T, class Body, class Merge = std::plus<>>
T fold_indices(Index count, double cost, T start, const Body& body, const Merge& merge = {}) {
  const auto fold = [&](Index first, Index end) {
    T total = start;
    for (Index i = first; i < end; ++i) total = merge(total, body(i));
    return total;
  };
  return fold_ranges(count, cost, fold, merge);
}

inline constexpr auto larger_of = [](double a, double b) { return std::max(a, b); };
inline constexpr auto smaller_of = [](double a, double b) { return std::min(a, b); };

/// Calls `body(first, end, place)`, where `place` adds up `size_of(first, end)` of the earlier ranges.
/// Before that, `prepare(total)`.
template <class SizeOf, class Prepare, class Body>
void place_ranges(Index count, double cost, const SizeOf& size_of, const Prepare& prepare, const Body& body) {
  const Index size = range_size(count);
  Index places[max_ranges] = {}, total = 0;
  for_ranges(count, cost / 2, [&](Index first, Index end) { places[first / size] = size_of(first, end); });
  for (Index& place : places) total += std::exchange(place, total);
  prepare(total);
  for_ranges(count, cost, [&](Index first, Index end) { body(first, end, places[first / size]); });
}

/// Those below `count` that pass the test, in order.
template <class Test>
Indices indices_where(Index count, const Test& test) {
  Indices found;
  const auto passing = [&](Index first, Index end) {
    Index total = 0;
    for (Index i = first; i < end; ++i) total += test(i);
    return total;
  };
  place_ranges(
      count, 1, passing, [&](Index total) { found.resize(total); },
      [&](Index first, Index end, Index place) {
        for (Index i = first; i < end; ++i) {
          if (test(i)) found[place++] = i;
        }
      });
  return found;
}

}  // namespace fastls
