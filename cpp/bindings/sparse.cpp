#include "bindings/fields.hpp"
#include "bindings/iterative.hpp"
#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/sparse/predict_sparse.hpp"
#include "fastls/sparse/solve_sparse.hpp"
#include "fastls/sparse/sparse_design.hpp"

namespace fastls::bindings {
namespace {

template <class T>
const T* contiguous(py::handle array, Index least_length) {
  if (!py::isinstance<py::array_t<T, py::array::c_style>>(array) || Index(py::len(array)) < least_length)
    throw py::value_error("a sparse matrix's arrays do not fit each other");
  return static_cast<const T*>(py::reinterpret_borrow<py::array>(array).data());
}

/// Of Python's SparseArrays, which keeps them alive.
SparseArrays arrays_of(py::handle x) {
  using Layout = SparseArrays::Layout;
  const auto format = x.attr("format").cast<std::string>(), dtype = x.attr("dtype").cast<std::string>();
  const Layout layout = format == "csr"   ? Layout::by_rows
                        : format == "csc" ? Layout::by_columns
                                          : Layout::coordinates;
  const auto rows = x.attr("rows").cast<Index>(), cols = x.attr("cols").cast<Index>();
  const auto stored = Index(py::len(x.attr("values")));
  const Index outer = layout == Layout::coordinates ? stored : 1 + (layout == Layout::by_rows ? rows : cols);
  return {layout,
          rows,
          cols,
          stored,
          contiguous<Index>(x.attr("outer"), outer),
          contiguous<Position>(x.attr("positions"), stored),
          contiguous<double>(x.attr("values"), stored),
          dtype == "float32" ? Dtype::float32 : Dtype::float64,
          dtype == "bool"};
}

double entries_of(const SparseArrays& arrays) { return double(arrays.stored + arrays.rows + arrays.cols); }

/// Everything but X.
class TargetsArgument : public DatasetArgument {
 public:
  TargetsArgument(const SparseArrays& x, py::handle y, py::handle weights, bool intercept)
      : DatasetArgument(new_array({x.rows, 0}), y, weights, intercept, false) {}
};

py::dict sparse_solve(py::handle x, py::handle y, py::handle weights, bool intercept,
                      const py::dict& settings, bool flat) {
  const SparseArrays arrays = arrays_of(x);
  const TargetsArgument data(arrays, y, weights, intercept);
  const Options options = options_from(settings);
  return fields_of(
      run_released(entries_of(arrays), [&] { return solve_sparse(SparseMatrix(arrays), *data, options); }),
      flat);
}

py::dict sparse_path(py::handle x, py::handle y, py::handle weights, bool intercept,
                     const py::dict& request) {
  const SparseArrays arrays = arrays_of(x);
  const TargetsArgument data(arrays, y, weights, intercept);
  std::optional<SparseMatrix> matrix;
  return run_path(
      run_released(entries_of(arrays), [&] { return sparse_designs(matrix.emplace(arrays), *data); }),
      request);
}

py::array sparse_predict(py::handle x, py::handle coef, py::handle intercept, bool nan_allowed) {
  const SparseArrays arrays = arrays_of(x);
  const Matrix coefficients = to_matrix(coef), intercepts = to_matrix(intercept);
  if (coefficients.rows != arrays.cols || intercepts.rows != coefficients.cols)
    throw py::value_error("shapes differ");
  py::array result = new_array({arrays.rows, coefficients.cols});
  double* out = static_cast<double*>(result.mutable_data());
  run_released(entries_of(arrays), [&] { predict(arrays, coefficients, intercepts.data, nan_allowed, out); });
  return result;
}

}  // namespace

void bind_sparse(py::module_& module) {
  module.def("sparse_solve", sparse_solve);
  module.def("sparse_path", sparse_path);
  module.def("sparse_predict", sparse_predict);
}

}  // namespace fastls::bindings
