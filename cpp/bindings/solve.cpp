#include "fastls/solve/solve.hpp"

#include "bindings/fields.hpp"
#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/reduce/predict.hpp"
#include "fastls/solve/direct.hpp"

namespace fastls::bindings {
namespace {

py::dict solve_checked(py::handle x, py::handle y, py::handle weights, bool intercept, bool drop_missing,
                       const py::dict& settings, bool flat) {
  const DatasetArgument data(x, y, weights, intercept, drop_missing);
  const Options options = options_from(settings);
  // A descent can be long however small the data.
  const double entries = options.is_iterative() ? infinity : entries_of(*data);
  return fields_of(run_released(entries, [&] { return solve(*data, options); }), flat);
}

/// Of two arrays that need no conversion, and have the same rows and at least one.
std::optional<Dataset> try_dataset(const std::optional<Table>& features, py::handle y) {
  const std::optional<Table> targets = try_table(y);
  if (!features || !targets || features->rows != targets->rows || features->rows == 0) return {};
  return Dataset{*features, *targets, {0, features->rows}, {}};
}

/// A Python float or integer as it is, and NaN for anything else.
double plain_number(py::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  int overflow = !PyLong_CheckExact(value.ptr());
  const long whole = overflow ? 0 : PyLong_AsLongAndOverflow(value.ptr(), &overflow);
  return overflow ? not_a_number : double(whole);
}

py::object solve_plain(py::handle x, py::handle y, py::handle weights, bool intercept, py::handle l1,
                       py::handle l2, py::handle bounds) {
  std::optional<Dataset> data = try_dataset(try_table(x), y);
  if (!data) return py::none();
  data->intercept = intercept;
  Options options;
  options.l1 = plain_number(l1), options.l2 = plain_number(l2);
  if (!(options.l1 >= 0 && options.l2 >= 0 && options.l1 + options.l2 < infinity)) return py::none();
  Vector lower, upper;
  if (!bounds.is_none()) {
    if (!PyTuple_CheckExact(bounds.ptr()) || PyTuple_GET_SIZE(bounds.ptr()) != 2) return py::none();
    const auto end = [&](int i, double absent) {
      const py::handle value = PyTuple_GET_ITEM(bounds.ptr(), i);
      return value.is_none() ? absent : plain_number(value);
    };
    const double low = end(0, -infinity), high = end(1, infinity);
    if (!(low <= high && low < infinity && high > -infinity) || data->x.cols == 0) return py::none();
    lower.assign(data->x.cols, low), upper.assign(data->x.cols, high);
    options.lower = lower.data(), options.upper = upper.data();
  }
  if (!weights.is_none()) {
    const std::optional<Table> column = try_table(weights);
    if (!column || !is_flat(weights) || column->rows != data->x.rows) return py::none();
    data->weights = column->column(0);
  }
  const Solution solution = run_released(entries_of(*data), [&] { return solve(*data, options); });
  return solution.has_answer() ? py::object(fields_of(solution, is_flat(y))) : py::none();
}

py::object lstsq_of(const Dataset& data, bool flat_targets, double rcond) {
  if (data.x.cols == 0) return py::none();
  const Index rows = data.x.rows, cols = data.x.cols;
  Options options;
  options.rcond = rcond > 0 ? rcond : epsilon * double(std::max(rows, cols));
  options.with_singular_values = true;
  Solution solution =
      run_released(entries_of(data), [&] { return solve_direct(data, Census(data), options, {}); });
  Vector& squares = solution.residual_norm;
  for (double& norm : squares) norm *= norm;
  if (solution.rank < cols || rows <= cols) squares.clear();
  const bool single = data.x.dtype == Dtype::float32 && data.y.dtype == Dtype::float32;
  const auto result = [single](View values, bool flat) -> py::object {
    return single ? py::array_t<float>(to_array(values, flat)) : to_array(values, flat);
  };
  return py::make_tuple(result(solution.coef, flat_targets), result(as_column(squares), true), solution.rank,
                        result(as_column(solution.singular_values), true));
}

py::object lstsq(py::handle a, py::handle b, double rcond) {
  const std::optional<Dataset> data = try_dataset(try_table(a), b);
  return data && !is_flat(a) ? lstsq_of(*data, is_flat(b), rcond) : py::none();
}

py::object lstsq_of_columns(const py::tuple& columns, py::handle b) {
  const TableArgument table(columns);
  const std::optional<Dataset> data = try_dataset(*table, b);
  return data ? lstsq_of(*data, is_flat(b), 0) : py::none();
}

/// The values are those of X as weighted and centred. Trailing zeros may be left out, and some solvers give
/// none.
py::tuple solve_with_singular_values(py::handle x, py::handle y, py::handle weights, bool intercept) {
  const DatasetArgument data(x, y, weights, intercept, false);
  Options options;
  options.with_singular_values = true;
  Solution solution = run_released(entries_of(*data), [&] {
    Solution found = solve(*data, options);
    const double unit = 1 / std::sqrt(Census(*data).weight_scale);
    for (double& value : found.singular_values) value *= unit;
    return found;
  });
  return py::make_tuple(fields_of(solution, is_flat(y)), to_array(as_column(solution.singular_values), true));
}

py::array predict_rows(py::handle x, py::handle coef, py::handle intercept, bool nan_allowed) {
  const TableArgument features(x);
  const Matrix coefficients = to_matrix(coef);
  const bool flat = is_flat(coef);
  const double only_intercept = flat ? intercept.cast<double>() : 0;
  const Matrix intercepts = flat ? Matrix() : to_matrix(intercept);
  const Index rows = (*features).rows;
  if ((*features).cols != coefficients.rows || (!flat && intercepts.rows != coefficients.cols))
    throw py::value_error("shapes differ");
  py::array result = flat ? new_array({rows}) : new_array({rows, coefficients.cols});
  double* out = static_cast<double*>(result.mutable_data());
  run_released(double(rows) * double(coefficients.rows + coefficients.cols), [&] {
    predict(*features, coefficients, flat ? &only_intercept : intercepts.data, nan_allowed, out);
  });
  return result;
}

}  // namespace

void bind_solve(py::module_& module) {
  module.def("solve", solve_checked);
  module.def("solve_plain", solve_plain);
  module.def("solve_with_singular_values", solve_with_singular_values);
  module.def("lstsq", lstsq);
  module.def("lstsq_of_columns", lstsq_of_columns);
  module.def("predict", predict_rows);
}

}  // namespace fastls::bindings
