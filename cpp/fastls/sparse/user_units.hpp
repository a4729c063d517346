/// LSMR on columns that keep their relative sizes, so that its answer is the shortest in the user's units.
#pragma once

#include "fastls/sparse/lsmr.hpp"

namespace fastls {

/// The norm of a feature in the user's units, with its penalty.
inline double user_size(const WorkingProblem& problem, Index feature) {
  const Index column = problem.feature_column(feature);
  return problem.sizes[column].centred / problem.coordinates.scale[column];
}

/// Fits `targets`, which have the factors `rows`, with the listed features alone. `z` of the result
/// is not scaled by column.
///
/// A few columns far larger than the rest, such as timestamps, would drown those in rounding. They are
/// scaled down, which charges too much for their coefficients, and a small dense fit takes that back.
LsmrResult solve_in_user_units(const WorkingProblem& problem, const Indices& features, Vector rows,
                               View targets, const LsmrLimits& limits);

/// The shortest coefficients on the listed features that predict what `w` does with them.
LsmrResult project_on_row_space(const WorkingProblem& problem, const Indices& features, View w,
                                LsmrLimits limits);

}  // namespace fastls
