#include "bindings/runtime.hpp"

#include "bindings/arrays.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/status.hpp"
#include "fastls/core/version.hpp"

namespace fastls::bindings {
namespace {

unsigned long main_thread = 0;

bool signal_raised() {
  const py::gil_scoped_acquire locked;
  return PyErr_CheckSignals() != 0;
}

}  // namespace

void call_released(void (*task)(const void*), const void* context) {
  // Only the main thread gets signals.
  const InterruptWatch watch(PyThread_get_thread_ident() == main_thread ? signal_raised
                                                                        : +[] { return false; });
  // Not a scope guard: at exit, Python ends a daemon thread by unwinding from where it takes the GIL,
  // which aborts inside a destructor.
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    task(context);
  } catch (...) {
    failure = std::current_exception();
  }
  PyEval_RestoreThread(state);
  if (failure) std::rethrow_exception(failure);
}

void bind_runtime(py::module_& module) {
  main_thread = py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  module.def("set_process_threads", set_process_threads);
  module.def("set_thread_limit", set_thread_limit);
  module.def("thread_count", thread_count);
  module.def("take_loop_times", take_loop_times);
  module.def("eigen_version", eigen_version);

  static PyObject* const bad_value = PyErr_NewException("fastls._core.BadValue", PyExc_ValueError, nullptr);
  module.attr("BadValue") = py::handle(bad_value);
  py::register_local_exception_translator([](std::exception_ptr failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const BadValue& bad) {
      PyErr_SetObject(bad_value, py::make_tuple(bad.argument, bad.row, bad.column, bad.value).ptr());
    } catch (const Interrupted&) {
      // The signal's handler has set the exception.
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError, "fastls could not get the working memory for this problem");
    }
  });
}

}  // namespace fastls::bindings
