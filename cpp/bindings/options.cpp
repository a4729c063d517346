#include "bindings/options.hpp"

#include <string_view>

#include "bindings/arrays.hpp"

namespace fastls::bindings {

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
    } else if (name == "rcond") {
      options.rcond = value.cast<double>();
    } else {
      throw py::key_error(std::string(name));
    }
  }
  return options;
}

}  // namespace fastls::bindings
