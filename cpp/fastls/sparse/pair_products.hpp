/// The products of a sparse matrix's columns, in as many steps as its rows have pairs of entries.
#pragma once

#include "fastls/sparse/compressed.hpp"

namespace fastls {

/// Adds the lower trapezoid of [X | y]' diag(weights) X. `x` is by rows; `weights` and `y` may be empty.
void add_pair_products(const Compressed& x, const Vector& weights, View y, View products);

}  // namespace fastls
