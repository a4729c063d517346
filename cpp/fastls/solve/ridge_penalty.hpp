/// The term l2 * sum_j factor_j (deviation_j w_j)^2 of the objective.
#pragma once

#include <cmath>

#include "fastls/reduce/coordinates.hpp"

namespace fastls {

struct RidgePenalty {
  double l2 = 0;
  const double* factors = nullptr;     // Null: all ones.
  const double* deviations = nullptr;  // Null: all ones.

  explicit operator bool() const { return l2 > 0; }
  bool is_uniform() const { return factors == nullptr && deviations == nullptr; }
  /// The root of what multiplies l2 for a column of X.
  double relative_root(Index feature) const {
    return (factors != nullptr ? std::sqrt(factors[feature]) : 1) *
           (deviations != nullptr ? deviations[feature] : 1);
  }

  /// What it adds to the Gram's diagonal, for each tile column. Empty if there is no penalty.
  Vector diagonal(const Coordinates& coordinates) const {
    return for_features(coordinates, [&](Index feature, double scale) {
      const double unit = scale * (deviations != nullptr ? deviations[feature] : 1);
      return l2 * (factors != nullptr ? factors[feature] : 1) * unit * coordinates.weight_scale * unit;
    });
  }
  /// The roots of `diagonal` before the columns are scaled, which do not overflow.
  Vector unscaled_roots(const Coordinates& coordinates) const {
    return for_features(coordinates, [&](Index feature, double) {
      return std::sqrt(l2) * std::sqrt(coordinates.weight_scale) * relative_root(feature);
    });
  }

 private:
  template <class Entry>
  Vector for_features(const Coordinates& coordinates, Entry entry) const {
    if (!*this) return {};
    Vector entries(coordinates.columns());
    const Index first = coordinates.first_feature();
    for (Index j = first; j < coordinates.predictors; ++j)
      entries[j] = entry(j - first, coordinates.scale[j]);
    return entries;
  }
};

}  // namespace fastls
