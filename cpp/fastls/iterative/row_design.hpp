/// The design of dense data that is read again for every product, and never copied.
#pragma once

#include "fastls/iterative/correlations.hpp"

namespace fastls {

/// Keeps references to the data and the census. Makes one pass. Throws BadValue.
std::unique_ptr<Design> row_design(const Dataset& data, const Census& census, bool with_gram = false);

}  // namespace fastls
