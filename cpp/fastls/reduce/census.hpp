/// Which rows of a dataset count, and how much.
#pragma once

#include <array>

#include "fastls/core/table.hpp"

namespace fastls {

// A scaled weight below this is fitted as 0: a column that lives in such rows cannot be kept in range.
inline constexpr double least_scaled_weight = 0x1p-960;

/// Rows are numbered by their place in the dataset's `rows`.
struct Census {
  /// Reads the weights, and with `drop_missing` everything. Throws BadValue.
  explicit Census(const Dataset& data);

  bool is_dropped(Index row) const { return !dropped.empty() && dropped[row]; }
  /// The scaled weight of a row: 0 if it is absent.
  double weight(const Dataset& data, Index row) const {
    const double scaled = is_dropped(row)   ? 0
                          : data.weighted() ? data.weights[data.rows[row]] * weight_scale
                                            : 1;
    return scaled > least_scaled_weight ? scaled : 0;
  }

  Array<std::uint8_t> dropped;  // Empty if none is.
  Index present = 0;
  double weight_scale = 1;   // The power of 4 that brings the largest weight near 1.
  double total_weight = 0;   // Scaled.
  double weight_spread = 1;  // The largest weight over the smallest that is not 0.
  /// Rows of at least the mean weight, far apart. Such a row lies within sqrt(n) deviations of the mean.
  std::array<Index, 3> typical_rows{};
};

/// Flags the rows that have NaN in x or y, or returns nothing if none has. Throws BadValue at the
/// first infinity or, without `drop_missing`, the first NaN.
Array<std::uint8_t> find_missing(const Dataset& data);

}  // namespace fastls
