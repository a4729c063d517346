/// The passes over a tile's rows, with their sums in registers.
#pragma once

#include "fastls/many/lane_tile.hpp"

namespace fastls {

/// The most rows beyond the features' that `lane_gram` writes.
inline constexpr Index gram_overhang = 5;

/// gram[j * columns + k] = the product of columns j and k, for each feature j and each k from j on.
void lane_gram(const LaneTile& tile, Lanes* gram);

struct LaneSquares {
  Lanes target, residual;
};

/// Sets gradient = X'r, for the residuals r = y - X coef of the given column. `scratch` has a vector per row.
LaneSquares lane_residuals(const LaneTile& tile, Index column, const Lanes* coef, Lanes* gradient,
                           Lanes* scratch);

}  // namespace fastls
