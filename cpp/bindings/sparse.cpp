#include "bindings/fields.hpp"
#include "bindings/iterative.hpp"
#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/sparse/predict_sparse.hpp"
#include "fastls/sparse/solve_sparse.hpp"
#include "fastls/sparse/sparse_design.hpp"

namespace fastls::bindings {
namespace {

/// Of Python's SparseArrays, which keeps them alive.
SparseArrays arrays_of(const py::tuple& x) {
  const auto column = [&](int field, Index length) {
    const std::optional<Table> table = try_table(x[field]);
    if (!table || table->rows != length)
      throw py::value_error("a sparse matrix's arrays do not fit each other");
    return table->column(0);
  };
  SparseArrays arrays{SparseArrays::Layout(x[0].cast<int>()), x[1].cast<Index>(), x[2].cast<Index>(),
                      Index(py::len(x[5]))};
  arrays.outer =
      column(3, arrays.layout == SparseArrays::Layout::coordinates ? arrays.stored : arrays.lines() + 1);
  arrays.positions = column(4, arrays.stored), arrays.values = column(5, arrays.stored);
  arrays.logical = x[6].cast<bool>();
  return arrays;
}

double entries_of(const SparseArrays& arrays) { return double(arrays.stored + arrays.rows + arrays.cols); }

/// Everything but X.
class TargetsArgument : public DatasetArgument {
 public:
  TargetsArgument(const SparseArrays& x, py::handle y, py::handle weights, bool intercept)
      : DatasetArgument(new_array({x.rows, 0}), y, weights, intercept, false) {}
};

py::dict sparse_solve(const py::tuple& x, py::handle y, py::handle weights, bool intercept,
                      const py::dict& settings, bool flat) {
  const SparseArrays arrays = arrays_of(x);
  const TargetsArgument data(arrays, y, weights, intercept);
  const Options options = options_from(settings);
  return fields_of(
      run_released(entries_of(arrays), [&] { return solve_sparse(SparseMatrix(arrays), *data, options); }),
      flat);
}

py::dict sparse_path(const py::tuple& x, py::handle y, py::handle weights, bool intercept,
                     const py::dict& request) {
  const SparseArrays arrays = arrays_of(x);
  const TargetsArgument data(arrays, y, weights, intercept);
  std::optional<SparseMatrix> matrix;
  return run_path(
      run_released(entries_of(arrays), [&] { return sparse_designs(matrix.emplace(arrays), *data); }),
      request);
}

using Doubles = py::array_t<double, py::array::c_style>;

py::array sparse_predict(const py::tuple& x, const Doubles& coef, py::handle intercept, bool nan_allowed) {
  const SparseArrays arrays = arrays_of(x);
  const bool flat = coef.ndim() == 1;
  const Index targets = flat ? 1 : coef.shape(1);
  const Matrix intercepts = flat ? Matrix(1, 1) : to_matrix(intercept);
  if (flat) intercepts(0, 0) = intercept.cast<double>();
  if (coef.shape(0) != arrays.cols || intercepts.rows != targets) throw py::value_error("shapes differ");
  py::array result = flat ? new_array({arrays.rows}) : new_array({arrays.rows, targets});
  double* out = static_cast<double*>(result.mutable_data());
  const View by_feature{const_cast<double*>(coef.data()), targets, arrays.cols, targets};
  run_released(entries_of(arrays), [&] { predict(arrays, by_feature, intercepts.data, nan_allowed, out); });
  return result;
}

}  // namespace

void bind_sparse(py::module_& module) {
  module.def("sparse_solve", sparse_solve);
  module.def("sparse_path", sparse_path);
  module.def("sparse_predict", sparse_predict);
}

}  // namespace fastls::bindings
