/// Penalised fits at one strength or along many, on a set of columns that follows the support.
#pragma once

#include "fastls/iterative/objective.hpp"

namespace fastls {

/// Told how many more points are done. May be called from any thread, and may throw.
using Progress = std::function<void(Index)>;

/// Each fit starts from the one before, so strengths should fall. The first starts from `start`.
/// `history`, if not null, is for a single strength.
Array<Point> follow_path(const Objective& objective, const Array<Strength>& strengths, const Sparse& start,
                         Vector* history, const Progress& progress);

}  // namespace fastls
