/// One pass over the rows that measures what some columns leave of the others.
#pragma once

#include "fastls/reduce/packer.hpp"

namespace fastls {

/// With the tile columns in `order`, A is the first `relations.cols` of them, and the remainder Z is the rest
/// less A * relations'. Gives Z'A, and beside it the lower triangle of Z'Z.
Matrix remainder_products(const Packer& packer, const Indices& order, View relations);

}  // namespace fastls
