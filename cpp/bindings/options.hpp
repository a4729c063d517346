/// Options from the dictionary that Python has checked.
#pragma once

#include <pybind11/pybind11.h>

#include "fastls/solve/options.hpp"

namespace fastls::bindings {

/// A key that is absent has its default. Arrays are contiguous float64, and are not copied.
Options options_from(const pybind11::dict& settings);

}  // namespace fastls::bindings
