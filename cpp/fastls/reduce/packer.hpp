/// Turns rows of a dataset into tiles. It alone knows of dtypes, strides, weights and missing
/// rows: the kernels see column-major doubles, with zeros for the rows that are absent.
#pragma once

#include "fastls/reduce/census.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {

/// Consecutive rows of a dataset, with their weights.
struct Stripe {
  Index first = 0, count = 0;
  Index height = 0;  // Of its tiles: `count`, and rows of zeros up to a whole vector.
  Matrix factors;    // Empty if every weight is 1.

  bool weighted() const { return factors.cols > 0; }
  const double* weights() const { return factors.column(0); }
  const double* roots() const { return factors.column(1); }
};

enum class Form {
  working,  // As Coordinates describes.
  exact,    // Only scaled, and so without rounding.
};

class Packer {
 public:
  /// Keeps a reference to `census`. Reads only a few rows.
  Packer(const Dataset& data, const Census& census);

  Stripe stripe(Index first, Index count) const;

  /// Packs the tile columns from `first_column` on, as many as `storage` has, and returns the part
  /// of it that they fill. Uses threads on large tiles.
  View pack(const Stripe& stripe, Index first_column, View storage, Form form = Form::working) const;

  /// X', if its rows are adjacent doubles that need no scaling and none is dropped; otherwise empty.
  /// Packing long rows takes longer than a product with one vector does.
  View rows_in_place() const;

  /// Takes the sums of squares that a pass found for the leading columns. Where they overflowed or
  /// underflowed it changes the scales and returns true, and the pass must be repeated. Throws
  /// BadValue if the cause is NaN or infinity. Column j is scaled as if no smaller than min_sizes[j].
  bool rescale(const Vector& squares, const double* min_sizes = nullptr);

  Index rows() const { return data.rows.count; }
  /// The source of a tile column other than the ones.
  Column source(Index column) const;

  Dataset data;
  const Census& census;
  Coordinates coordinates;
  /// If set, row_shift[i] is taken from all of X's values in row i.
  const double* row_shift = nullptr;

 private:
  void pack_serially(const Stripe& stripe, Index first_column, View tile, Form form) const;
  void choose_shift(Index column);
  double largest_magnitude(Index column) const;

  bool known_finite_;
};

}  // namespace fastls
