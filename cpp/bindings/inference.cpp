#include <pybind11/pybind11.h>

namespace fastls::bindings {

void bind_inference(pybind11::module_&) {}

}  // namespace fastls::bindings
