/// Requests for a covariance in, and its parts out.
#pragma once

#include <pybind11/pybind11.h>

#include "fastls/inference/uncertainty.hpp"

namespace fastls::bindings {

/// From the tuple (kind, lags, clusters, cluster count). The clusters are not copied.
CovarianceRequest covariance_from(pybind11::handle request);

/// Sets "errors", of shape (k, q + 3), and "roots", of shape (k or 1, q * q).
void add_uncertainty(pybind11::dict& fields, const Uncertainty& uncertainty);

}  // namespace fastls::bindings
