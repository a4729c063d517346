/// The passes over a tile's rows, with their sums in registers.
#pragma once

#include "fastls/many/lane_tile.hpp"

namespace fastls {

/// The most rows beyond the features' that `lane_gram` writes.
inline constexpr Index gram_overhang = 5;

/// gram[j * columns + k] = the product of columns j and k, for each feature j and each k from j on.
/// `values` are laid out as a tile's.
void lane_gram(const Lanes* values, Index rows, Index features, Index columns, Lanes* gram);

/// out[i * tile.columns + k] = the product of the features of rows i and k, for each k from i on.
void lane_row_products(const LaneTile& tile, Lanes* out);

/// out = X U, for a column-major upper triangle U with zeros below. U's columns and out's rows are `step`
/// apart.
void lane_whiten(const LaneTile& tile, const Lanes* upper, Index step, Lanes* out);

struct LaneSquares {
  Lanes target, residual;
};

/// Sets gradient = X'r, for the residuals r = y - X coef of the given column. `scratch` has a vector per row.
LaneSquares lane_residuals(const LaneTile& tile, Index column, const Lanes* coef, Lanes* gradient,
                           Lanes* scratch);

}  // namespace fastls
