/// Operations on contiguous doubles. Unlike Eigen's, their rounding does not depend on the address.
#pragma once

#include "fastls/core/lanes.hpp"

namespace fastls {

inline double dot(const double* a, const double* b, Index count) {
  if (count < Lanes::width) {
    double total = 0;
    for (Index i = 0; i < count; ++i) total += a[i] * b[i];
    return total;
  }
  constexpr int chains = 4;
  Lanes sums[chains] = {Lanes::zero(), Lanes::zero(), Lanes::zero(), Lanes::zero()};
  for (; count >= chains * Lanes::width; count -= chains * Lanes::width) {
    FASTLS_UNROLL for (int c = 0; c < chains; ++c, a += Lanes::width, b += Lanes::width) {
      sums[c] = multiply_add(Lanes::load(a), Lanes::load(b), sums[c]);
    }
  }
  for_each_vector(
      count, [&](Index i, auto load, auto) { sums[0] = multiply_add(load(a + i), load(b + i), sums[0]); });
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
}

inline double squared_norm(const double* a, Index count) { return dot(a, a, count); }

/// target += factor * source.
inline void add_multiple(double* target, double factor, const double* source, Index count) {
  const Lanes factors = Lanes::all(factor);
  Index i = 0;
  for (; i + Lanes::width <= count; i += Lanes::width) {
    multiply_add(factors, Lanes::load(source + i), Lanes::load(target + i)).store(target + i);
  }
  // A masked store would stall the loads that follow it in a substitution.
  for (; i < count; ++i) target[i] += factor * source[i];
}

inline void multiply(double* target, double factor, Index count) {
  for (Index i = 0; i < count; ++i) target[i] *= factor;
}

}  // namespace fastls
