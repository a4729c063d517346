/// Conjugate gradients, for systems that are known only by their products.
#pragma once

#include "fastls/core/interrupt.hpp"
#include "fastls/core/matrix.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {

struct Approximation {
  Vector x;
  Index steps = 0;
};

/// Solves (A + diag(ridges)) x = rest, until `rest` has shrunk by `reduction`. `times(v)` gives A v, and A
/// is semi-definite with a diagonal of about 1, unless all ridges are equal.
template <class Times>
Approximation conjugate_gradients(const Times& times, const Vector& ridges, Vector rest, double reduction,
                                  Index max_steps) {
  const Index count = length(rest);
  Approximation found{Vector(count)};
  Vector direction(count);
  double previous = infinity, enough = 0;
  for (; found.steps < max_steps; ++found.steps) {
    check_interrupt();
    double size = 0;
    for (Index i = 0; i < count; ++i) size += square(rest[i]) / (1 + ridges[i]);
    if (found.steps == 0) enough = size * square(reduction);
    if (size <= enough) break;
    for (Index i = 0; i < count; ++i)
      direction[i] = rest[i] / (1 + ridges[i]) + size / previous * direction[i];
    Vector image = times(direction);
    for (Index i = 0; i < count; ++i) image[i] += ridges[i] * direction[i];
    const double curvature = dot(direction.data(), image.data(), count);
    if (!(curvature > 1e-14 * squared_norm(direction.data(), count))) break;
    add_multiple(found.x.data(), size / curvature, direction.data(), count);
    add_multiple(rest.data(), -size / curvature, image.data(), count);
    previous = size;
  }
  return found;
}

}  // namespace fastls
