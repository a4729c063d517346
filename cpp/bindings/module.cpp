#include <pybind11/pybind11.h>

namespace fastls::bindings {

void bind_runtime(pybind11::module_&);
void bind_solve(pybind11::module_&);
void bind_iterative(pybind11::module_&);
void bind_many(pybind11::module_&);
void bind_stream(pybind11::module_&);
void bind_sparse(pybind11::module_&);

PYBIND11_MODULE(kernels, module) {
  bind_runtime(module);
  bind_solve(module);
  bind_iterative(module);
  bind_many(module);
  bind_stream(module);
  bind_sparse(module);
}

}  // namespace fastls::bindings
