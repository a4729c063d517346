/// Many targets that each lose only their own missing rows.
#pragma once

#include "fastls/many/fits.hpp"

namespace fastls {

/// Fits one member. With `drop_missing`, targets that have NaN in the same rows share a factorisation.
void fit_member(const Dataset& data, const Options& options, Index member, Fits& fits);

/// What a direct fit costs, counting the time to set it up and to read its values as flops.
inline double fit_flops(Index rows, Index features, Index targets) {
  return 5e4 + double(rows) * double(features + targets) * double(std::min(rows, features) + 32);
}

}  // namespace fastls
