/// Coordinate descent on a 16-bit copy of a Gram. A sweep is sequential and bound by reading the Gram, and
/// the copy of a usual working set stays in one core's cache.
#pragma once

#include "fastls/iterative/subproblem.hpp"

namespace fastls {

/// Sweeps until optimality is `goal`, or the support has settled.
void sweep_coarsely(Subproblem& problem, View gram, double goal, Tally& tally);

}  // namespace fastls
