/// The rows of several problems, one in each lane of a vector.
#pragma once

#include "fastls/core/lanes.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

inline constexpr int lane_count = Lanes::width;

/// Vectors that are not initialised.
class LaneBuffer {
 public:
  explicit LaneBuffer(Index count) : storage_(count * lane_count, 1) {}
  Lanes* data() const { return reinterpret_cast<Lanes*>(storage_.data); }
  Lanes& operator[](Index i) const { return data()[i]; }

 private:
  Matrix storage_;
};

/// The values of a vector in memory, and of those that follow it.
inline double* scalars(Lanes* vectors) { return reinterpret_cast<double*>(vectors); }
inline const double* scalars(const Lanes* vectors) { return reinterpret_cast<const double*>(vectors); }

/// A mask's lanes are 0 or NaN.
inline double lane_of(Lanes vector, int lane) {
  double values[lane_count];
  vector.store(values);
  return values[lane];
}

/// Masks. None holds for NaN.
FASTLS_INLINE Lanes is_positive(Lanes value) { return Lanes::zero() < value; }
FASTLS_INLINE Lanes is_zero(Lanes value) { return value == Lanes::zero(); }
FASTLS_INLINE Lanes is_between(double low, Lanes value, double high) {
  return (Lanes::all(low) < value) & (value < Lanes::all(high));
}
FASTLS_INLINE Lanes every_lane() { return is_zero(Lanes::zero()); }
/// 0 in the lanes of `mask`, and `value` in the others.
FASTLS_INLINE Lanes unless(Lanes mask, Lanes value) { return {packets::pandnot(value.packet, mask.packet)}; }

/// The problem of each lane. A lane that has none has no rows.
struct LaneSources {
  Place places[lane_count];
  Index first_targets[lane_count] = {};
};

/// Row i is [x | y], and has a weight: 0 where it is absent, or beyond its lane's last.
class LaneTile {
 public:
  /// Keeps a reference to `data`. Each lane takes `targets` of its targets.
  LaneTile(const Dataset& data, Index targets, Index max_rows);

  /// Fetches `upcoming`, if it is set, into the cache meanwhile.
  void load(const LaneSources& sources, const LaneSources* upcoming = nullptr);

  /// Makes a row with NaN absent if those are dropped, and zeroes the absent rows. Returns the mask of the
  /// lanes that have a value for which a Census or `find_missing` would throw.
  Lanes screen();

  /// Moves a lane's rows down by `count`, leaving absent ones above. The tile grows to `new_rows`.
  void lower_lane(int lane, Index count, Index new_rows);

  Lanes* row(Index i) const { return values_.data() + i * columns; }

  const Index features, columns;
  Index rows = 0;
  bool has_weights = false;  // Otherwise they are all 1.
  LaneBuffer weights;

 private:
  const Dataset& data_;
  LaneBuffer values_;
};

}  // namespace fastls
