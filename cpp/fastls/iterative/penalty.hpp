/// The separable part of the objective, in a design's units:
///
///     |y - X u|^2 / 2 + sum_j threshold_j |u_j| + ridge_j u_j^2 / 2,  with lower <= u <= upper.
#pragma once

#include <cmath>

#include "fastls/core/matrix.hpp"

namespace fastls {

/// The larger violation. NaN wins, so that it can never pass for convergence.
inline double worse(double a, double b) { return a > b || std::isnan(a) ? a : b; }

/// Of one coefficient. Between its kinks, which are its bounds and perhaps 0, it is a quadratic.
struct Penalty {
  double threshold = 0, ridge = 0, lower = -infinity, upper = infinity;

  double clamp(double u) const { return std::min(std::max(u, lower), upper); }
  double value(double u) const { return threshold * std::abs(u) + ridge * u * u / 2; }
  bool at_kink(double u) const { return u == lower || u == upper || (u == 0 && threshold > 0); }

  /// The u that minimises value(u) + curvature u^2 / 2 - pull u.
  double minimiser(double pull, double curvature = 1) const {
    const double excess = std::abs(pull) - threshold;
    return clamp(excess > 0 ? std::copysign(excess, pull) / (curvature + ridge) : 0);
  }

  /// How fast the objective falls as u rises, or as it sinks, given its column's product with the residual.
  double rising_gain(double u, double product) const {
    return u < upper ? product - ridge * u - (u >= 0 ? threshold : -threshold) : -infinity;
  }
  double sinking_gain(double u, double product) const {
    return u > lower ? ridge * u - product - (u <= 0 ? threshold : -threshold) : -infinity;
  }
  /// Where positive, the violation of the KKT conditions.
  double gain(double u, double product) const {
    return std::max(rising_gain(u, product), sinking_gain(u, product));
  }
};

}  // namespace fastls
