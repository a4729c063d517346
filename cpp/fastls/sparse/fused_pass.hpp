/// The products with a sparse matrix and with its transpose, for a few vectors, in one pass over its lines.
///
/// Each run of lines needs a table of all the positions. If that leaves too few runs for the threads, the
/// second product is made apart, by bands of positions. It adds in the same order, so the bits are the same.
#pragma once

#include <array>

#include "fastls/sparse/grouped_lines.hpp"

namespace fastls {

/// Up to this many vectors lie side by side, entry by entry, and share the reading of the matrix.
inline constexpr Index max_bundle = 8;

/// A number for each vector of a bundle.
using PerVector = std::array<double, max_bundle>;

inline PerVector for_all_vectors(double value) {
  PerVector values;
  values.fill(value);
  return values;
}

inline PerVector added(PerVector a, const PerVector& b) {
  for (Index t = 0; t < max_bundle; ++t) a[t] += b[t];
  return a;
}

/// For A = diag(factors) (X - means), where X has the lines for its rows.
class FusedPass {
 public:
  /// `factors` may be empty and `means` null. w starts at 0, and so do the vectors of u that are not given.
  FusedPass(const GroupedLines& lines, const Vector& factors, const double* means, Index vectors,
            View u = {});

  View w() const { return w_.column_range(0, vectors_); }
  void get_u(View u) const;

  /// u <- A w + keep u. Returns u'u.
  PerVector run(const PerVector& keep);

  /// Writes the entries of A'u from `first` on, as many as `out` has rows. Each may be asked for once a run.
  void get_products(Index first, View out);
  /// All of them, on all threads.
  void get_products(View out);

 private:
  template <int Width>
  void run_lines(const PerVector& offset, const PerVector& keep);

  const GroupedLines& lines_;
  const double *factors_, *const means_;
  Matrix ordered_factors_;
  const Index vectors_, width_;
  const Matrix w_;
  const Matrix u_;                      // One column, with the bundle's entries side by side.
  const Matrix products_;               // Such a column for each run.
  const Matrix banded_w_, weighted_u_;  // Side by side too, for a pass by bands.
  Array<PerVector> sums_, squares_;     // Of each segment.
};

}  // namespace fastls
