/// The widest vector of doubles on this instruction set, over Eigen's packets. Kernels are written
/// once against it; the few operations that Eigen lacks have their intrinsics here.
#pragma once

#include <Eigen/Core>
#include <cstring>
#include <type_traits>
#include <utility>

#include "fastls/core/memory.hpp"

#define FASTLS_INLINE EIGEN_ALWAYS_INLINE
#if defined(__GNUC__)
#define FASTLS_INLINE_LAMBDA __attribute__((always_inline))
#define FASTLS_UNROLL _Pragma("GCC unroll 16")
#else
#define FASTLS_INLINE_LAMBDA
#define FASTLS_UNROLL
#endif

namespace fastls {

namespace packets = Eigen::internal;

#if defined(EIGEN_VECTORIZE_AVX512) || defined(EIGEN_VECTORIZE_NEON)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

#if defined(EIGEN_VECTORIZE_FMA)
inline constexpr bool has_fused_multiply_add = true;
#else
inline constexpr bool has_fused_multiply_add = false;
#endif

struct Lanes {
  using Packet = packets::packet_traits<double>::type;
  static constexpr int width = packets::unpacket_traits<Packet>::size;
  Packet packet;

  FASTLS_INLINE static Lanes all(double value) { return {packets::pset1<Packet>(value)}; }
  FASTLS_INLINE static Lanes zero() { return all(0.0); }
  /// 0, 1, 2 and so on.
  FASTLS_INLINE static Lanes indices() { return {packets::plset<Packet>(0.0)}; }
  FASTLS_INLINE static Lanes load(const double* source) { return {packets::ploadu<Packet>(source)}; }
  FASTLS_INLINE void store(double* target) const { packets::pstoreu(target, packet); }

  /// Reads `count` (1 to width) values and no further; the other lanes are 0.
  FASTLS_INLINE static Lanes load_first(const double* source, Index count) {
#if defined(EIGEN_VECTORIZE_AVX512)
    return {_mm512_maskz_loadu_pd(first_lanes(count), source)};
#elif defined(EIGEN_VECTORIZE_AVX2)
    return {_mm256_maskload_pd(source, first_lanes(count))};
#else
    double values[width] = {};
    std::memcpy(values, source, sizeof(double));
    if (count == width) std::memcpy(values, source, sizeof(values));
    static_assert(width <= 2);
    return load(values);
#endif
  }
  FASTLS_INLINE void store_first(double* target, Index count) const {
#if defined(EIGEN_VECTORIZE_AVX512)
    _mm512_mask_storeu_pd(target, first_lanes(count), packet);
#else
    double values[width];
    store(values);
    for (int i = 0; i < width; ++i) {
      if (i < count) target[i] = values[i];
    }
#endif
  }

  /// Reads `count` (1 to width) adjacent values of type T, aligned or not; the other lanes are 0.
  template <class T>
  FASTLS_INLINE static Lanes convert(const char* source, Index count = width) {
    if constexpr (std::is_same_v<T, double>) {
      const auto* values = reinterpret_cast<const double*>(source);
      return count == width ? load(values) : load_first(values, count);
#if defined(EIGEN_VECTORIZE_AVX512)
    } else if constexpr (std::is_same_v<T, float>) {
      return {_mm512_cvtps_pd(_mm256_maskz_loadu_ps(first_lanes(count), source))};
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      return {_mm512_cvtepi64_pd(_mm512_maskz_loadu_epi64(first_lanes(count), source))};
    } else if constexpr (std::is_same_v<T, std::int32_t>) {
      return {_mm512_cvtepi32_pd(_mm256_maskz_loadu_epi32(first_lanes(count), source))};
#elif defined(EIGEN_VECTORIZE_AVX2)
    } else if constexpr (std::is_same_v<T, float>) {
      const __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(int(count)), _mm_setr_epi32(0, 1, 2, 3));
      const auto* values = reinterpret_cast<const float*>(source);
      return {_mm256_cvtps_pd(count == width ? _mm_loadu_ps(values) : _mm_maskload_ps(values, mask))};
#endif
    } else {
      double values[width];
      for (int i = 0; i < width; ++i) {
        T value{};
        if (i < count) std::memcpy(&value, source + i * sizeof(T), sizeof(T));
        values[i] = static_cast<double>(value);
      }
      return load(values);
    }
  }

  FASTLS_INLINE double sum() const { return packets::predux(packet); }
  FASTLS_INLINE double largest() const { return packets::predux_max(packet); }
  FASTLS_INLINE double smallest() const { return packets::predux_min(packet); }
  /// Of a comparison's result.
  FASTLS_INLINE bool any() const { return select(*this, all(1.0), zero()).sum() != 0; }

  FASTLS_INLINE friend Lanes operator+(Lanes a, Lanes b) { return {packets::padd(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator-(Lanes a, Lanes b) { return {packets::psub(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator*(Lanes a, Lanes b) { return {packets::pmul(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator/(Lanes a, Lanes b) { return {packets::pdiv(a.packet, b.packet)}; }
  FASTLS_INLINE Lanes operator-() const { return {packets::pnegate(packet)}; }
  FASTLS_INLINE Lanes& operator+=(Lanes other) { return *this = *this + other; }

  // Comparisons give masks, for select, &, | and any.
  FASTLS_INLINE friend Lanes operator<(Lanes a, Lanes b) { return {packets::pcmp_lt(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator==(Lanes a, Lanes b) { return {packets::pcmp_eq(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator&(Lanes a, Lanes b) { return {packets::pand(a.packet, b.packet)}; }
  FASTLS_INLINE friend Lanes operator|(Lanes a, Lanes b) { return {packets::por(a.packet, b.packet)}; }
  FASTLS_INLINE static Lanes select(Lanes mask, Lanes yes, Lanes no) {
    return {packets::pselect(mask.packet, yes.packet, no.packet)};
  }

 private:
#if defined(EIGEN_VECTORIZE_AVX512)
  FASTLS_INLINE static __mmask8 first_lanes(Index count) { return __mmask8((1u << count) - 1); }
#elif defined(EIGEN_VECTORIZE_AVX2)
  FASTLS_INLINE static __m256i first_lanes(Index count) {
    return _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3));
  }
#endif
};

/// a * b + c, c - a * b and a * b - c: one rounding where the processor fuses them.
FASTLS_INLINE Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
  return {packets::pmadd(a.packet, b.packet, c.packet)};
}
FASTLS_INLINE Lanes subtract_product(Lanes a, Lanes b, Lanes c) {
  return {packets::pnmadd(a.packet, b.packet, c.packet)};
}
FASTLS_INLINE Lanes multiply_subtract(Lanes a, Lanes b, Lanes c) {
  return {packets::pmsub(a.packet, b.packet, c.packet)};
}

FASTLS_INLINE Lanes magnitude(Lanes a) { return {packets::pabs(a.packet)}; }
FASTLS_INLINE Lanes square_root(Lanes a) { return {packets::psqrt(a.packet)}; }
FASTLS_INLINE Lanes larger(Lanes a, Lanes b) { return {packets::pmax(a.packet, b.packet)}; }
FASTLS_INLINE Lanes smaller(Lanes a, Lanes b) { return {packets::pmin(a.packet, b.packet)}; }

/// Keeps the compiler from loading `value` again for each use, which would make loads the limit.
FASTLS_INLINE Lanes in_register(Lanes value) {
#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_AVX2)
  __asm__("" : "+v"(value.packet));
#endif
  return value;
}

FASTLS_INLINE void transpose(Lanes (&square)[Lanes::width]) {
  packets::PacketBlock<Lanes::Packet, Lanes::width> block;
  FASTLS_UNROLL for (int i = 0; i < Lanes::width; ++i) block.packet[i] = square[i].packet;
  packets::ptranspose(block);
  FASTLS_UNROLL for (int i = 0; i < Lanes::width; ++i) square[i].packet = block.packet[i];
}

/// Adds the sums of a, b, c and d to four adjacent values, in half the steps of four separate sums.
FASTLS_INLINE void add_four_sums(double* target, Lanes a, Lanes b, Lanes c, Lanes d) {
#if defined(EIGEN_VECTORIZE_AVX2)
  const auto halved = [](Lanes x) -> __m256d {
#if defined(EIGEN_VECTORIZE_AVX512)
    return _mm256_add_pd(_mm512_castpd512_pd256(x.packet), _mm512_extractf64x4_pd(x.packet, 1));
#else
    return x.packet;
#endif
  };
  const auto paired = [](__m256d x, __m256d y) {
    return _mm256_add_pd(_mm256_unpacklo_pd(x, y), _mm256_unpackhi_pd(x, y));
  };
  const __m256d ab = paired(halved(a), halved(b)), cd = paired(halved(c), halved(d));
  const __m256d sums = _mm256_add_pd(_mm256_blend_pd(ab, cd, 0b1100), _mm256_permute2f128_pd(ab, cd, 0x21));
  _mm256_storeu_pd(target, _mm256_add_pd(_mm256_loadu_pd(target), sums));
#else
  target[0] += a.sum(), target[1] += b.sum(), target[2] += c.sum(), target[3] += d.sum();
#endif
}

FASTLS_INLINE void prefetch([[maybe_unused]] const char* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#elif defined(EIGEN_VECTORIZE_SSE)
  _mm_prefetch(address, _MM_HINT_T0);
#endif
}

/// Calls `step(i, load, store)` on each vector of [0, count). The last one's load and store stop at
/// the end, so that a loop's body is written once.
template <class Step>
FASTLS_INLINE void for_each_vector(Index count, Step&& step) {
  Index i = 0;
  for (; i + Lanes::width <= count; i += Lanes::width) {
    step(
        i, [](const double* source) { return Lanes::load(source); },
        [](double* target, Lanes value) { value.store(target); });
  }
  if (const Index rest = count - i; rest > 0) {
    step(
        i, [rest](const double* source) { return Lanes::load_first(source, rest); },
        [rest](double* target, Lanes value) { value.store_first(target, rest); });
  }
}

/// Calls `body` with `count` (1 to Most) as a compile-time constant.
template <int Most, class Body>
FASTLS_INLINE void with_constant(Index count, Body&& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

}  // namespace fastls
