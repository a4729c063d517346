/// Members of a stack that differ only in y are the targets of one fit, and share its factorisation.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

/// Whether those along the last axis are such, and gain by it.
bool shares_design(const Members& members, const Options& options);

void fit_shared_design(const Members& members, const Options& options, Fits& fits);

}  // namespace fastls
