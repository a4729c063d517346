/// A Solution as the fields of Python's Fit.
#pragma once

#include "bindings/arrays.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls::bindings {

/// If `flat`, there is one target and no axis for it, and a field that has its default is left out.
/// A solution that failed gives only "status" and, if it diverged, "stable_step".
py::dict fields_of(const Solution& solution, bool flat);

}  // namespace fastls::bindings
