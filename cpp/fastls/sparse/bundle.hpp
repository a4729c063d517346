/// Short vectors for the loops over sparse entries, whose limit is the number of loads.
#pragma once

#include <array>

#include "fastls/core/lanes.hpp"
#include "fastls/sparse/compressed.hpp"

namespace fastls {

FASTLS_INLINE void fetch(const void* address) { prefetch(static_cast<const char*>(address)); }

/// For a loop over short lines in order, whose other loads hide that order from the processor.
FASTLS_INLINE void fetch_after(SparseColumn line) {
  constexpr Index lead = 512;
  fetch(line.rows + lead), fetch(line.values + lead), fetch(line.values + lead + line_doubles);
}

/// An entry of each vector.
template <int Width>
struct Bundle {
  using Packet =
      std::conditional_t<Width == 1, double, typename packets::find_best_packet<double, Width>::type>;
  static constexpr int step = sizeof(Packet) / sizeof(double), count = Width / step;
  static constexpr int width = Width;
  Packet parts[count];

  template <class Part>
  FASTLS_INLINE static Bundle of(const Part& part) {
    Bundle result;
    FASTLS_UNROLL for (int i = 0; i < count; ++i) result.parts[i] = part(i);
    return result;
  }
  FASTLS_INLINE static Bundle all(double value) {
    return of([&](int) FASTLS_INLINE_LAMBDA { return packets::pset1<Packet>(value); });
  }
  FASTLS_INLINE static Bundle load(const double* values) {
    return of([&](int i) FASTLS_INLINE_LAMBDA { return packets::ploadu<Packet>(values + i * step); });
  }
  FASTLS_INLINE void store(double* values) const {
    FASTLS_UNROLL for (int i = 0; i < count; ++i) packets::pstoreu(values + i * step, parts[i]);
  }
  FASTLS_INLINE friend Bundle operator+(Bundle a, Bundle b) {
    return of([&](int i) FASTLS_INLINE_LAMBDA { return packets::padd(a.parts[i], b.parts[i]); });
  }
  FASTLS_INLINE friend Bundle operator*(Bundle a, Bundle b) {
    return of([&](int i) FASTLS_INLINE_LAMBDA { return packets::pmul(a.parts[i], b.parts[i]); });
  }
  FASTLS_INLINE friend Bundle multiply_add(Bundle a, Bundle b, Bundle c) {
    return of([&](int i) FASTLS_INLINE_LAMBDA { return packets::pmadd(a.parts[i], b.parts[i], c.parts[i]); });
  }
};

/// By one load.
FASTLS_INLINE std::array<Index, 2> load_two(const Position* positions) {
  std::uint64_t both;
  std::memcpy(&both, positions, sizeof(both));
#if defined(__GNUC__)
  __asm__("" : "+r"(both));
#endif
  std::uint32_t each[2];
  std::memcpy(each, &both, sizeof(both));
  return {each[0], each[1]};
}

/// Each in all the lanes of a bundle; by one load if those are few.
template <int Width>
FASTLS_INLINE std::array<Bundle<Width>, 2> load_two(const double* values) {
#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_SSE2)
  if constexpr (Width <= 2) {
    __m128d both = _mm_loadu_pd(values);
    __asm__("" : "+v"(both));
    return {Bundle<Width>::all(both[0]), Bundle<Width>::all(both[1])};
  }
#endif
  return {Bundle<Width>::all(values[0]), Bundle<Width>::all(values[1])};
}

}  // namespace fastls
