/// A summary of rows in each lane, which takes more rows one at a time, and merges. Nothing is ever
/// subtracted from it, so a row leaves no trace in a summary that does not hold it.
///
/// It has the means, in doubled precision, and the triangle of the centred rows, by Gentleman's rotations.
#pragma once

#include "fastls/many/lane_factor.hpp"

namespace fastls {

inline constexpr Index max_reflected_rows = 32;

/// A triangle, and what it leaves of each target's squares. A view.
struct LaneTriangle : LaneFactor {
  static Index size(Index features, Index columns) {
    return LaneFactor::size(features, columns) + columns - features;
  }
  /// Indexed by column.
  Lanes* leftovers() const { return row(features); }

  /// Takes a row that is 0 before `first`, and destroys it. A weight of 0 changes nothing. If `base` is set,
  /// the triangle starts as a copy of those entries, which saves a pass over them.
  void absorb(Lanes* values, Lanes weight, Index first = 0, const Lanes* base = nullptr) const;
  /// The same for several rows. Reflections are quicker than rotations, but lose digits of light rows.
  void reflect(Lanes* rows, const Lanes* weights, Index count, Index first = 0,
               const Lanes* base = nullptr) const;
};

/// A view of `size` vectors. It is empty where they are all 0.
struct LaneSummary {
  Lanes* data;
  Index features, columns;

  static Index size(Index features, Index columns) {
    return 2 + 3 * columns + LaneTriangle::size(features, columns);
  }
  Index size() const { return size(features, columns); }

  Lanes& count() const { return data[0]; }
  Lanes& total_weight() const { return data[1]; }
  Lanes* means() const { return data + 2; }
  Lanes* mean_errors() const { return means() + columns; }
  /// Of each column's values: they tell squares that are 0 from those that underflowed.
  Lanes* magnitudes() const { return mean_errors() + columns; }
  LaneTriangle triangle() const { return {{magnitudes() + columns, features, columns}}; }

  void clear() const { std::fill_n(data, size(), Lanes::zero()); }

  /// An absent row must be all zeros. `scratch` has room for a row.
  void add(const Lanes* row, Lanes weight, Lanes* scratch) const;
  /// Becomes `base`, which may be itself, with more rows. If their weights are `even`, they differ little.
  /// `scratch` has room for `max_reflected_rows`.
  void extend(const LaneSummary& base, const Lanes* rows, const Lanes* weights, Index count, bool even,
              Lanes* scratch) const;
  void merge(const LaneSummary& other, bool even, Lanes* scratch) const;
  /// Multiplies the weights of all the rows.
  void decay(Lanes factor) const;
};

}  // namespace fastls
