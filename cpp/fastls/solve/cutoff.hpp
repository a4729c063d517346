/// NumPy's rule for rank: singular values of X up to rcond times the largest count as zero.
#pragma once

#include "fastls/factor/svd.hpp"
#include "fastls/reduce/coordinates.hpp"
#include "fastls/reduce/summary.hpp"

namespace fastls {

inline Index count_above(const Vector& falling_values, double cutoff) {
  return std::count_if(falling_values.begin(), falling_values.end(),
                       [cutoff](double value) { return value > cutoff; });
}

inline Index rank_by_cutoff(const Vector& values, double rcond) {
  return values.empty() ? 0 : count_above(values, rcond * values[0]);
}

/// Of the weighted and centred X in the user's units, from the `lower` of an unpenalised
/// factorisation in tile order.
Vector design_singular_values(const Coordinates& coordinates, View lower);

/// The part of a design that its largest singular values span.
class Truncation {
 public:
  /// Keeps references to its arguments.
  Truncation(const Coordinates& coordinates, const Triangle& triangle, Index rank);

  /// The shortest least-squares coefficients: a row for each target, in working form.
  Matrix coefficients() const;
  /// A triangle of that part alone, to which a penalty can be added.
  Triangle triangle() const;

 private:
  const Coordinates& coordinates_;
  const Triangle& triangle_;
  Vector units_;    // What takes each column of X to the units of the decomposition.
  Svd svd_;         // Of R', so `u` holds X's right singular vectors.
  Matrix rotated_;  // The targets along the left ones that are kept, a row each.
};

}  // namespace fastls
