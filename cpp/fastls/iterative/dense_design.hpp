/// Designs of dense data: by its Gram where that pays, and otherwise by its rows.
#pragma once

#include "fastls/iterative/correlations.hpp"
#include "fastls/solve/options.hpp"

namespace fastls {

/// Whether one pass into a Gram takes less time than the passes that `points` fits would make.
bool gram_pays(const Dataset& data, const Options& options, Index points);

/// These keep references to the data and the census, which must have rows. They throw BadValue.
std::unique_ptr<Design> dense_design(const Dataset& data, const Census& census, bool by_gram);
/// From correlations that are known. `data` is called only if its rows are needed after all.
std::unique_ptr<Design> dense_design(const Correlations& correlations, bool intercept,
                                     std::function<Dataset()> data);

}  // namespace fastls
