/// The answer of least norm in each lane, for dependence that leaves no doubt: repeated columns, a full
/// set of dummies, or too few rows. Anything less plain is left to `shorten`.
#pragma once

#include "fastls/many/lane_summary.hpp"

namespace fastls {

class LaneNullSpace {
 public:
  explicit LaneNullSpace(Index features) : features_(features), storage_(features * (features + 4)) {}

  /// `squares` are the column's, and `bound` includes its mean. Returns the mask of the lanes in which
  /// its pivot is well inside its rounding.
  Lanes note_column(Index j, Lanes squares, Lanes bound, double precision, Lanes pivot) const;

  /// Passes the rows of such columns on to the later ones, and leaves them 0.
  void deflate(const LaneTriangle& triangle) const;
  Lanes is_dependent(Index j) const { return dependent()[j]; }

  /// Finds an orthogonal basis. `condition` is that of the independent columns. Returns the mask of the
  /// lanes where the basis is accurate.
  Lanes find_basis(const LaneTriangle& deflated, Lanes condition) const;

  /// Takes coefficients on the independent columns to the shortest. Returns the mask of the lanes where
  /// that cancelled little.
  Lanes shorten(Lanes* coef) const;

 private:
  Lanes* squares() const { return storage_.data(); }
  Lanes* floors() const { return squares() + features_; }
  Lanes* dependent() const { return floors() + features_; }
  Lanes* inverse_lengths() const { return dependent() + features_; }
  /// Its entries after the j-th are 0, and are not stored.
  Lanes* null_vector(Index j) const { return inverse_lengths() + (1 + j) * features_; }
  /// Takes from x its parts along the null vectors before `end`. Returns the mask of little cancellation.
  Lanes project(Lanes* x, Index end, Index size) const;

  const Index features_;
  const LaneBuffer storage_;
};

}  // namespace fastls
