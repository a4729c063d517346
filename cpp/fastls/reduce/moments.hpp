/// The weighted mean and deviation of each column, in one pass.
#pragma once

#include "fastls/reduce/census.hpp"

namespace fastls {

/// In the user's units, for the columns of x and then of y. A constant column has exactly its value
/// for a mean, and a deviation of exactly 0.
struct Moments {
  Vector mean, deviation;
};

/// Throws BadValue.
Moments column_moments(const Dataset& data, const Census& census);

}  // namespace fastls
