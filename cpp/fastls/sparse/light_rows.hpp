/// LSMR's tests weigh each row, so they pass while what only light rows decide is still wrong.
#pragma once

#include "fastls/sparse/lsmr.hpp"

namespace fastls {

/// Those that vary, but are 0 in all but light rows.
Indices light_features(const WorkingProblem& problem);

/// Whether a fit has what the rows decide, however light, to within `tolerance` of each row's terms.
/// `whole` has the weights and columns of norm 1, and `residuals` are the fit's, weighted.
/// `in_user_units` tells how it was found.
bool respects_light_rows(const ScaledDesign& whole, View residuals, bool in_user_units, LsmrLimits limits,
                         double tolerance);

}  // namespace fastls
