#include <pybind11/pybind11.h>

namespace fastls::bindings {

void bind_labels(pybind11::module_&);

void bind_many(pybind11::module_& module) { bind_labels(module); }

}  // namespace fastls::bindings
