/// Sums over the lines of a sparse matrix, for each position.
#pragma once

#include "fastls/sparse/compressed.hpp"

namespace fastls {

struct Sums {
  double sum = 0, squares = 0;
};

/// `weights` has one for each line, or is empty.
Array<Sums> survey(const Compressed& x, const Vector& weights);

}  // namespace fastls
