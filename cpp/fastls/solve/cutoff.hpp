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

/// The SVD of the weighted and centred X in the user's units, taken only as far as it is needed.
class DesignSpectrum {
 public:
  DesignSpectrum() = default;
  /// From the `lower` of an unpenalised factorisation in tile order. `rcond` tells whether the vectors will
  /// be wanted.
  DesignSpectrum(const Coordinates& coordinates, View lower, double rcond = 0);

  /// Of R' times `units`, so `u` holds X's right singular vectors.
  const FactoredSvd& svd();

  Vector units;   // What takes each column of X to the units of the decomposition.
  Vector values;  // X's.

 private:
  Bidiagonalised reduced_;
  FactoredSvd svd_;
};

/// The part of a design that its largest singular values span.
class Truncation {
 public:
  /// Keeps references to its arguments.
  Truncation(const Coordinates& coordinates, const Triangle& triangle, DesignSpectrum& spectrum, Index rank);

  /// The shortest least-squares coefficients: a row for each target, in working form.
  Matrix coefficients() const;
  /// A triangle of that part alone, to which a penalty can be added.
  Triangle triangle() const;

 private:
  const Coordinates& coordinates_;
  const Triangle& triangle_;
  const Vector& units_;
  const FactoredSvd& svd_;
  const Index rank_;
  const View targets_;  // In R's basis, a row each.
};

}  // namespace fastls
