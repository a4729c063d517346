/// The fast path for members that are small.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

/// The most rows with which a member is faster in a lane than alone. 0 if the options rule lanes out.
Index max_lane_rows(const Dataset& data, const Options& options);

/// Fits the members in `list`, which have rows and come largest first. Those in doubt go to `solve`.
void fit_in_lanes(const Members& members, Rows list, const Options& options, Fits& fits);

}  // namespace fastls
