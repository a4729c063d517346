#include <pybind11/pybind11.h>

namespace fastls::bindings {

void bind_iterative(pybind11::module_&) {}

}  // namespace fastls::bindings
