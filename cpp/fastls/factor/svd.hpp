/// The singular value decomposition of a square matrix, whose entries must be below 1e150.
#pragma once

#include "fastls/factor/bidiagonal.hpp"

namespace fastls {

/// The columns of outer * inner. Multiplying that out would take longer than finding them did.
struct SingularVectors {
  Reflections outer;
  Matrix inner;

  /// The products of the first `count` with `columns`.
  Matrix dots(Index count, View columns) const;
  /// The sums of the first ones, with each column of `weights`.
  Matrix combine(View weights) const;
  Matrix range(Index first, Index count) const;
};

/// matrix = u diag(values) v', with the values falling.
struct FactoredSvd {
  FactoredSvd() = default;
  /// `u` is empty unless `with_u`.
  explicit FactoredSvd(Matrix matrix, bool with_u = true);
  explicit FactoredSvd(Bidiagonalised reduced, bool with_u = true);

  /// For each row z, the shortest x that best solves matrix' x = z with only the `rank` largest values.
  Matrix solve_transposed_rows(View rows, Index rank) const;

  SingularVectors u, v;
  Vector values;
};

/// The values alone, falling.
Vector singular_values(const Bidiagonalised& reduced);
inline Vector singular_values(Matrix matrix) { return singular_values(Bidiagonalised(std::move(matrix))); }

}  // namespace fastls
