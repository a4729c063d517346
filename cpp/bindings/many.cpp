#include "bindings/arrays.hpp"
#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/many/fit_members.hpp"
#include "fastls/many/predict_members.hpp"
#include "fastls/many/rolling.hpp"

namespace fastls::bindings {

void bind_labels(py::module_&);

namespace {

/// Null for None. Python has made the array contiguous, and of this type.
template <class T>
T* data_of(py::handle array) {
  return array.is_none()
             ? nullptr
             : static_cast<T*>(const_cast<void*>(py::reinterpret_borrow<py::array>(array).data()));
}

/// An array whose last two axes are a table and whose others broadcast, or what TableArgument takes.
class StackArgument {
 public:
  explicit StackArgument(py::handle source) {
    if (source.is_none()) return;
    if (py::isinstance<py::tuple>(source) || py::reinterpret_borrow<py::array>(source).ndim() <= 2) {
      table = *single_.emplace(source);
      return;
    }
    const auto array = py::reinterpret_borrow<py::array>(source);
    const Index last = array.ndim() - 1;
    table = {data_of<const char>(array), array.shape(last - 1), array.shape(last),
             array.strides(last - 1),    array.strides(last),   dtype_of(array).value()};
    for (Index axis = last - 2; axis >= 0; --axis)
      strides_.push_back(array.shape(axis) > 1 ? array.strides(axis) : 0);
  }

  /// Leading axes count from the last.
  Index stride(Index axis) const { return axis < length(strides_) ? strides_[axis] : 0; }

  Table table;

 private:
  std::optional<TableArgument> single_;
  Indices strides_;
};

/// From the tuple (x, y, weights, intercept, drop_missing), whose shapes Python has checked.
class MembersArgument {
 public:
  MembersArgument(const py::tuple& arrays, const py::tuple& leading)
      : x_(arrays[0]), y_(arrays[1]), weights_(arrays[2]) {
    members.data = {x_.table,
                    y_.table,
                    {0, x_.table.rows},
                    weights_.table.column(0),
                    arrays[3].cast<bool>(),
                    arrays[4].cast<bool>()};
    Index axis = length(leading);
    for (const py::handle size : leading) {
      --axis;
      members.axes.push_back({size.cast<Index>(), x_.stride(axis), y_.stride(axis), weights_.stride(axis)});
    }
  }

  double entries() const { return entries_of(members.data) * double(members.stack_size()); }

  Members members;

 private:
  StackArgument x_, y_, weights_;
};

/// Calls `fit(members, options, fits)`, which fills the arrays in `fields`, and names the method that ran.
template <class Fit>
const char* run(const py::tuple& arrays, const py::tuple& leading, py::handle groups,
                const py::dict& settings, const py::dict& fields, const Fit& fit) {
  MembersArgument argument(arrays, leading);
  Members& members = argument.members;
  const Dataset& data = members.data;
  const Options options = options_from(settings);
  const auto field = [&](const char* name) {
    return fields.contains(name) ? data_of<void>(fields[name]) : nullptr;
  };
  const auto doubles = [&](const char* name) { return static_cast<double*>(field(name)); };
  const auto integers = [&](const char* name) { return static_cast<Index*>(field(name)); };
  Fits fits{data.x.cols,           data.y.cols,          data.x.cols + data.intercept,
            doubles("coef"),       doubles("intercept"), doubles("rss"),
            doubles("r2"),         integers("nobs"),     static_cast<Status*>(field("status")),
            integers("rank"),      integers("n_iter"),   doubles("cond"),
            doubles("optimality"), doubles("errors"),    doubles("roots")};
  const auto [codes, starts, count] = groups.cast<std::tuple<py::handle, py::handle, Index>>();
  const Index *const group_codes = data_of<Index>(codes), *const run_starts = data_of<Index>(starts),
                     group_count = count;
  run_released(options.is_iterative() ? infinity : argument.entries(), [&] {
    std::optional<Partition> partition;
    if (group_codes != nullptr) {
      members.groups = run_starts != nullptr
                           ? &partition.emplace(group_codes, run_starts, data.rows.count, group_count)
                           : &partition.emplace(group_codes, data.rows.count, group_count);
    }
    fit(members, options, fits);
  });
  return method_names[int(fits.method == Method::automatic ? options.method : fits.method.load())];
}

const char* solve_members(const py::tuple& arrays, const py::tuple& leading, py::handle groups,
                          const py::dict& settings, const py::dict& fields) {
  return run(arrays, leading, groups, settings, fields, fit_members);
}

const char* solve_rolling(const py::tuple& arrays, py::handle groups, const py::dict& settings,
                          const py::dict& fields, Index length, Index min_rows, double halflife) {
  double* const forecast = data_of<double>(fields["forecast"]);
  return run(arrays, py::tuple(), groups, settings, fields,
             [=](const Members& members, const Options& options, Fits& fits) {
               fit_rolling(members, {length, min_rows, halflife}, options, fits, forecast);
             });
}

void predict_stack(py::handle x, bool nan_allowed, const py::tuple& leading, const py::tuple& stack,
                   bool by_row, py::handle codes, const py::array_t<double, py::array::c_style>& coef,
                   const py::array_t<double, py::array::c_style>& intercept, Index targets, bool as_squares,
                   const py::array& out) {
  MembersArgument argument(py::make_tuple(x, py::none(), py::none(), false, nan_allowed), leading);
  Array<Axis>& axes = argument.members.axes;
  Index stack_size = 1;
  for (Index back = 1; back <= length(stack); ++back) {
    const auto size = stack[length(stack) - back].cast<Index>();
    axes[length(axes) - back].y = size > 1 ? stack_size : 0, stack_size *= size;
  }
  const Rows row_codes{0, 0, data_of<Index>(codes)};
  const Coefficients coefficients{coef.data(), intercept.data(), targets};
  double* const result = data_of<double>(out);
  run_released(argument.entries() + double(out.size()), [&] {
    predict_members(argument.members, row_codes, by_row ? stack_size : 0, coefficients, as_squares, result);
  });
}

}  // namespace

void bind_many(py::module_& module) {
  bind_labels(module);
  module.def("solve_members", solve_members);
  module.def("solve_rolling", solve_rolling);
  module.def("predict_members", predict_stack);
}

}  // namespace fastls::bindings
