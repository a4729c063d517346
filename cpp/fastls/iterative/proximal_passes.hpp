/// Proximal gradient steps on all columns, for supports that are large and well conditioned. There some
/// dozens of passes over a coarse copy of X take far less time than a Gram. The data itself corrects them.
#pragma once

#include "fastls/iterative/subproblem.hpp"

namespace fastls {

/// Beside the Gram's diagonal, or for `dominant` beside its eigenvalues.
enum class Ridge { weak, strong, dominant };

/// Whether they should take less time than a Gram that grows from a `support` to at most `bound` columns.
bool passes_pay(const Design& design, Index support, Index bound, Ridge ridge);

/// Improves `u`, and keeps `checked` its evaluation. Returns false if the steps were too slow to pay, or have
/// used half of the iterations left. With `exact`, goes past the tolerance where that would hide errors.
bool descend_by_passes(const Objective& objective, Objective::Level level, bool exact, Sparse& u,
                       Evaluation& checked, Tally& tally);

}  // namespace fastls
