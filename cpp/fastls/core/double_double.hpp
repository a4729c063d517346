/// Arithmetic in doubled precision, by error-free sums and products. The build turns off
/// contraction, which would break them.
#pragma once

#include "fastls/core/lanes.hpp"

namespace fastls {

/// The unevaluated sum high + low, of doubles or of Lanes.
template <class T>
struct Doubled {
  T high, low;
};

template <class T>
FASTLS_INLINE Doubled<T> exact_sum(T a, T b) {
  const T sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

template <class T>
FASTLS_INLINE Doubled<T> operator+(Doubled<T> a, Doubled<T> b) {
  const Doubled<T> sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

FASTLS_INLINE Doubled<Lanes> exact_product(Lanes a, Lanes b) {
  const Lanes product = a * b;
  if constexpr (has_fused_multiply_add) return {product, multiply_subtract(a, b, product)};
  // Dekker's product: halves of 26 bits multiply without rounding.
  const auto halves = [](Lanes value) {
    const Lanes spread = value * Lanes::all(0x1p27 + 1), high = spread - (spread - value);
    return Doubled<Lanes>{high, value - high};
  };
  const Doubled<Lanes> x = halves(a), y = halves(b);
  return {product, ((x.high * y.high - product) + x.high * y.low + x.low * y.high) + x.low * y.low};
}

inline Doubled<double> exact_product(double a, double b) {
  const Doubled<Lanes> product = exact_product(Lanes::all(a), Lanes::all(b));
  return {packets::pfirst(product.high.packet), packets::pfirst(product.low.packet)};
}

/// Adds a * b to a sum that was started at a bias of at least 4 times the sum of all the products'
/// sizes. Each step of `high` is then exact to subtract, so this takes 4 operations and not 10.
FASTLS_INLINE void add_to_biased(Doubled<Lanes>& sum, Lanes a, Lanes b) {
  if constexpr (has_fused_multiply_add) {
    const Lanes next = multiply_add(a, b, sum.high);
    sum = {next, sum.low + multiply_subtract(a, b, next - sum.high)};
  } else {
    const Doubled<Lanes> product = exact_product(a, b);
    const Lanes next = sum.high + product.high;
    sum = {next, sum.low + ((product.high - (next - sum.high)) + product.low)};
  }
}

}  // namespace fastls
