/// Ridge fits of all targets at many penalties, which share decompositions.
#pragma once

#include "fastls/iterative/path.hpp"

namespace fastls {

/// Sets the fits at `points`, whose l2 falls, and the leave-one-out `errors` there unless those are null.
/// Only the points `to_fit` are fitted. Returns those of them that it leaves to `solve_directly`.
Indices fit_ridge_path(const Array<Objective>& objectives, const Array<Strength>& strengths,
                       const Indices& points, const Indices& to_fit, const Progress& progress, Fits& fits,
                       Errors* errors);

}  // namespace fastls
