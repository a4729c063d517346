#include "bindings/options.hpp"

#include <string_view>

#include "bindings/arrays.hpp"
#include "bindings/inference.hpp"

namespace fastls::bindings {
namespace {

const double* values_of(py::handle array) {
  return static_cast<const double*>(py::reinterpret_borrow<py::array>(array).data());
}

/// The axes are members, targets and columns. The first two are shared if their length is 1.
void set_init(Options& options, const py::array& init) {
  options.init = values_of(init);
  options.init_target_stride = init.shape(1) > 1 ? init.shape(2) : 0;
  options.init_member_stride = init.shape(0) > 1 ? init.shape(1) * init.shape(2) : 0;
}

}  // namespace

Options options_from(const py::dict& settings) {
  Options options;
  for (const auto& [key, value] : settings) {
    const auto name = key.cast<std::string_view>();
    if (name == "method") {
      const auto found =
          std::find(std::begin(method_names), std::end(method_names), value.cast<std::string_view>());
      options.method = static_cast<Method>(found - method_names);
    } else if (name == "l2") {
      options.l2 = value.cast<double>();
    } else if (name == "l1") {
      options.l1 = value.cast<double>();
    } else if (name == "penalty_factor") {
      options.penalty_factor = values_of(value);
    } else if (name == "standardize") {
      options.standardize = value.cast<bool>();
    } else if (name == "lower") {
      options.lower = values_of(value);
    } else if (name == "upper") {
      options.upper = values_of(value);
    } else if (name == "rcond") {
      options.rcond = value.cast<double>();
    } else if (name == "cov") {
      options.cov = covariance_from(value);
    } else if (name == "tol") {
      options.tol = value.cast<double>();
    } else if (name == "max_iter") {
      options.max_iter = value.cast<Index>();
    } else if (name == "init") {
      set_init(options, py::reinterpret_borrow<py::array>(value));
    } else if (name == "rho") {
      options.rho = value.cast<double>();
    } else if (name == "step") {
      options.descent.step = value.cast<double>();
    } else if (name == "momentum") {
      options.descent.momentum = value.cast<double>();
    } else if (name == "batch_size") {
      options.descent.batch_size = value.cast<Index>();
    } else if (name == "seed") {
      options.descent.seed = value.cast<std::uint64_t>();
    } else {
      throw py::key_error(std::string(name));
    }
  }
  return options;
}

}  // namespace fastls::bindings
