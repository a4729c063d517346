/// Large groups whose rows are mixed. Gathering each would fetch every cache line several times over, so the
/// table is read once, a block at a time, into a triangle for each group.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

/// Of the members in `list`, largest first, fits those for which that is quicker and loses few digits.
/// Returns the others.
Indices fit_interleaved(const Members& members, Rows list, const Options& options, Fits& fits);

}  // namespace fastls
