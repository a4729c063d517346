#include "bindings/inference.hpp"

#include "bindings/arrays.hpp"

namespace fastls::bindings {
namespace {

py::array columns_as_rows(View values) {
  py::array array = new_array({values.cols, values.rows});
  View{static_cast<double*>(array.mutable_data()), values.rows, values.cols, values.rows}.assign(values);
  return array;
}

}  // namespace

CovarianceRequest covariance_from(py::handle request) {
  const auto parts = py::reinterpret_borrow<py::tuple>(request);
  const py::object clusters = parts[2];
  return {CovarianceRequest::Kind(parts[0].cast<int>()), parts[1].cast<Index>(),
          clusters.is_none() ? nullptr : static_cast<const std::int64_t*>(py::array(clusters).data()),
          parts[3].cast<Index>()};
}

void add_uncertainty(py::dict& fields, const Uncertainty& uncertainty) {
  fields["errors"] = columns_as_rows(uncertainty.errors);
  fields["roots"] = columns_as_rows(uncertainty.roots);
}

}  // namespace fastls::bindings
