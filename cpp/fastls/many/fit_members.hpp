/// Fits every member of a stack, or every group.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

/// Throws BadValue: for an array that is not stacked, at its first. Numerical trouble is a status.
void fit_members(const Members& members, const Options& options, Fits& fits);

}  // namespace fastls
