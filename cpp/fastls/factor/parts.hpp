/// For a factorisation that passes over its matrix at every step.
#pragma once

#include <atomic>
#include <cstdint>

#include "fastls/core/parallel.hpp"

namespace fastls {

inline constexpr Index max_parts = 32;

/// How many parts a pass over so many entries is worth.
inline Index parts_for(Index entries) {
  constexpr Index cached_entries = 1 << 17, min_entries = 1 << 15;
  if (entries < cached_entries) return 1;
  Index parts = 1;
  while (parts < max_parts && entries >= 2 * parts * min_entries) parts *= 2;
  return parts;
}

/// Calls `task(part)` for each. As a rule a part goes to the thread that had it in the last pass, whose cache
/// holds it.
template <class Task>
void for_each_part(Index parts, const Task& task) {
  if (parts == 1) return task(0);
  std::atomic<std::uint32_t> claimed{0};
  const Index threads = std::min<Index>(thread_count(), parts);
  parallel_for(parts, min_parallel_flops, [&](Index) {
    for (Index part = thread_number() * parts / threads;; ++part) {
      const std::uint32_t bit = 1u << part % parts;
      if (!(claimed & bit) && !(claimed.fetch_or(bit) & bit)) return task(part % parts);
    }
  });
}

}  // namespace fastls
