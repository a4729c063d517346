/// Short chunks wait in a buffer, since summarising takes as long for one row as for dozens.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// Copies the chunk to the columns [X | y | weights] of `out`, which has room to spare as for load_block.
/// Returns whether all is finite and no weight is negative.
bool copy_valid_rows(const Dataset& chunk, View out);

}  // namespace fastls
