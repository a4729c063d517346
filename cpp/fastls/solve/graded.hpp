/// Least squares with weights so far apart that the heavy rows' rounding would swamp the light ones.
///
/// Rows are summarised in bands of similar weight. Rank, which does not depend on weights, is decided
/// with the bands brought to one size; the fit comes from a QR of the bands that is stable row by row.
#pragma once

#include "fastls/reduce/packer.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

/// Makes a pass for each band. `weighted` is the ordinary factorisation, of which this keeps the
/// method, penalty and sizes.
Solution solve_graded(Packer packer, const Factorization& weighted);

}  // namespace fastls
