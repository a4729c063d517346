/// Designs of dense data: by its Gram where that pays, and otherwise by its rows.
#pragma once

#include "fastls/iterative/correlations.hpp"
#include "fastls/solve/options.hpp"

namespace fastls {

/// Whether one pass into a Gram takes less time than the passes that some `paths` of so many `points` would
/// make.
bool gram_pays(const Dataset& data, const Options& options, Index points = 1, Index paths = 1);

/// These keep references to the data and the census, which must have rows. They throw BadValue.
/// A Gram design's rows are a triangle's, unless it is made `with_rows`.
std::unique_ptr<Design> dense_design(const Dataset& data, const Census& census, bool by_gram,
                                     bool with_rows = false);
/// Whichever of those suits a single penalty.
std::unique_ptr<Design> design_for_one_fit(const Dataset& data, const Census& census, const Options& options);
/// From correlations that are known. `data` is called only if its rows are needed after all.
std::unique_ptr<Design> dense_design(const Correlations& correlations, bool intercept,
                                     std::function<Dataset()> data);

}  // namespace fastls
