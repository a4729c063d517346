/// A Gram that cannot be trusted still gives the triangle of its strong columns. What those leave of the weak
/// ones is measured in a second pass, at its own scale. That costs less than a QR, and little if they are
/// few.
#pragma once

#include <optional>

#include "fastls/solve/basis.hpp"

namespace fastls {

struct CompletedGram {
  /// Its dependent columns are so beyond doubt, but the others may not all be independent. Has no `extremes`.
  Basis basis;
  double condition;  // The triangle is as rough as that of a Gram with this condition.
};

/// Of an unpenalised Gram that has all the targets. Keeps the two blocks' conditions within `max_condition`,
/// and the triangle's error within `max_error` roundings. Gives nothing if it cannot, or if a QR is as quick.
std::optional<CompletedGram> complete_gram(const Packer& packer, Matrix gram, const ColumnSizes& sizes,
                                           double max_condition, double max_error);

}  // namespace fastls
