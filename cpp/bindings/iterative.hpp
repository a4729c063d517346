/// Paths and cross-validation for Python, on any design. `request` is built by fastls._path.
#pragma once

#include "bindings/arrays.hpp"
#include "fastls/iterative/design.hpp"

namespace fastls::bindings {

/// Runs the path, and the cross-validation if the request has folds. Without folds, `design_of` is
/// called once, with null. Releases the GIL, so `design_of` must not touch Python.
py::dict run_path(const DesignOfRows& design_of, const py::dict& request);

}  // namespace fastls::bindings
