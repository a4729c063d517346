/// A few rows that pose the same least-squares problems as many, and can be merged in any order.
///
/// A piece always has the ones and the shifts, whether or not the fit will have an intercept: they
/// give the means and deviations, and keep a constant column exactly 0.
#pragma once

#include "fastls/reduce/summary.hpp"

namespace fastls {

struct Piece {
  Coordinates coordinates;
  /// A column for each of its rows, in working form. At its fullest it is a Triangle's `lower` and
  /// one more column, with the norms of the targets' residuals.
  Matrix lower;
};

struct Pieces {
  Array<Piece> bands;
  Index nobs = 0;
};

/// Reads the rows once, into pieces of similar weights. Those of any datasets that have the same
/// `weight_scale` are in one band, and can be merged with little loss to the lighter rows. Throws BadValue.
Pieces pieces_of(Dataset data);

/// Takes 2 p^2 flops for each row of the pieces after the first. The result is shifted by its means,
/// and has the `weight_scale` of the first, which must be the heaviest.
Piece merge(const Array<Piece>& pieces);

/// Each column's largest entry or shift, in the user's units.
Vector column_magnitudes(const Piece& piece);

/// `piece.lower` in other coordinates, which need not have an intercept.
Matrix lower_in(const Coordinates& coordinates, const Piece& piece);
Triangle triangle_in(const Coordinates& coordinates, const Piece& piece);

}  // namespace fastls
