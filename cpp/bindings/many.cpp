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
    const std::optional<Dtype> dtype = dtype_of(array);
    if (!dtype) throw py::type_error("expected a real array in native byte order");
    table = {data_of<const char>(array), array.shape(last - 1), array.shape(last),
             array.strides(last - 1),    array.strides(last),   *dtype};
    axes_ = last - 1, sizes_ = array.shape(), strides_ = array.strides();
  }

  /// Of the leading axes, which count from the last.
  Index axes() const { return axes_; }
  Index size(Index axis) const { return axis < axes_ ? sizes_[axes_ - 1 - axis] : 1; }
  Index stride(Index axis) const { return size(axis) > 1 ? strides_[axes_ - 1 - axis] : 0; }

  Table table;

 private:
  std::optional<TableArgument> single_;
  Index axes_ = 0;
  const py::ssize_t *sizes_ = nullptr, *strides_ = nullptr;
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

/// Calls `fit(members, options, fits)`, which fills the arrays in `fields`, makes those read-only, and names
/// the method that ran.
template <class Fit>
const char* run(const py::tuple& arrays, const py::tuple& leading, py::handle groups,
                const py::dict& settings, const py::dict& fields, const Fit& fit) {
  MembersArgument argument(arrays, leading);
  Members& members = argument.members;
  const Dataset& data = members.data;
  const Options options = options_from(settings);
  // Looking each up would make and hash a Python string for it, which shows in a small fit.
  Array<std::pair<std::string_view, void*>> outputs;
  outputs.reserve(fields.size());
  for (const auto [name, value] : fields) {
    if (!py::isinstance<py::array>(value)) continue;
    outputs.emplace_back(PyUnicode_AsUTF8(name.ptr()),
                         data_of<void>(read_only(py::reinterpret_borrow<py::array>(value))));
  }
  const auto field = [&](std::string_view name) {
    const auto found = std::find_if(outputs.begin(), outputs.end(),
                                    [&](const auto& output) { return output.first == name; });
    return found != outputs.end() ? found->second : nullptr;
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

using Doubles = py::array_t<double, py::array::c_style>;

py::object predict_stack(py::handle x, const Doubles& coef, const Doubles& intercept, Index leading,
                         bool nan_allowed, bool by_row, py::handle codes, bool as_squares) {
  const StackArgument features(x);
  const Table& table = features.table;
  if (table.cols != coef.shape(leading)) return py::none();
  const Index stacked = leading - by_row, axes = std::max(stacked, features.axes());
  Members members{{table, {}, {0, table.rows}, {}, false, nan_allowed}, Array<Axis>(axes)};
  std::vector<Index> shape(axes);
  Index stack_size = 1;
  for (Index back = 0; back < axes; ++back) {
    const Index fits = back < stacked ? coef.shape(leading - 1 - back) : 1, tables = features.size(back);
    if (fits != tables && fits != 1 && tables != 1) return py::none();
    const Index size = shape[axes - 1 - back] = fits == 1 ? tables : fits;
    members.axes[axes - 1 - back] = {size, features.stride(back), fits > 1 ? stack_size : 0, 0};
    stack_size *= fits;
  }
  const bool flat = coef.ndim() == leading + 1;
  const Coefficients coefficients{coef.data(), intercept.data(), flat ? 1 : coef.shape(leading + 1)};
  shape.push_back(table.rows);
  if (!flat && !as_squares) shape.push_back(coefficients.targets);
  Doubles out(std::move(shape));
  double* const result = out.mutable_data();
  const Rows row_codes{0, 0, data_of<Index>(codes)};
  // A product takes so little time for each entry that it must be larger to repay releasing the GIL.
  run_released(double(out.size()) * double(table.cols + 1) / 8, [&] {
    predict_members(members, row_codes, by_row ? stack_size : 0, coefficients, as_squares, result);
  });
  return std::move(out);
}

}  // namespace

void bind_many(py::module_& module) {
  bind_labels(module);
  module.def("solve_members", solve_members);
  module.def("solve_rolling", solve_rolling);
  module.def("predict_members", predict_stack);
}

}  // namespace fastls::bindings
