/// A look at a few rows, before a pass over them all.
#pragma once

#include "fastls/reduce/census.hpp"

namespace fastls {

/// Whether a sample of a large design's rows shows that its Gram would be made in vain.
bool sample_rules_out_gram(const Dataset& data, double max_condition);

}  // namespace fastls
