/// The alternating direction method of multipliers, which splits the squares from the penalty.
#pragma once

#include "fastls/iterative/subproblem.hpp"

namespace fastls {

/// Iterates on the subproblem's cached factor, and leaves in `u` the iterate that has exact zeros.
/// Every few iterations it polishes: a few exact steps from that iterate's support end the run if they
/// reach `goal`. A `rough` run ends where it would first polish, which is sooner unless it starts `far`.
void run_admm(Subproblem& problem, double goal, bool exact, bool rough, bool far, Tally& tally);

}  // namespace fastls
