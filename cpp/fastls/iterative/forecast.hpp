/// A rough fit on a sample of the rows, which shows whether a tall lasso needs a whole Gram.
#pragma once

#include "fastls/reduce/census.hpp"
#include "fastls/solve/options.hpp"

namespace fastls {

/// The rows of the sample, which costs that share of a Gram.
inline Index forecast_rows(const Dataset& data) { return std::max(data.rows.count / 32, 3 * data.x.cols); }

/// The columns that the fit of the first target may well use: about twice as many as it will. All of them
/// if the sample cannot tell.
Indices forecast_support(const Dataset& data, const Census& census, const Options& options);

}  // namespace fastls
