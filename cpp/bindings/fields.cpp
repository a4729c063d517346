#include "bindings/fields.hpp"

namespace fastls::bindings {
namespace {

py::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

/// Made once: building the keys would take longer than a small fit.
struct Keys {
  py::handle coef = interned("coef"), intercept = interned("intercept"), rss = interned("rss"),
             r2 = interned("r2"), rank = interned("rank"), cond = interned("cond"), nobs = interned("nobs"),
             method = interned("method");
  py::handle methods[std::size(method_names)];
  Keys() { std::transform(std::begin(method_names), std::end(method_names), methods, interned); }
};

template <class T, class Entry>
py::array for_each_target(Index targets, Entry entry) {
  py::array_t<T> array(targets);
  for (Index t = 0; t < targets; ++t) array.mutable_data()[t] = entry(t);
  return read_only(array);
}

}  // namespace

py::dict fields_of(const Solution& solution, bool flat) {
  static const Keys keys;
  py::dict fields;
  if (solution.status != Status::ok) {
    fields["status"] = int(solution.status);
    return fields;
  }
  const Index targets = solution.coef.cols;
  const auto set_each = [&](py::handle key, const Vector& values) {
    fields[key] = flat ? py::object(py::float_(values[0]))
                       : for_each_target<double>(targets, [&](Index t) { return values[t]; });
  };
  const auto set_same = [&](py::handle key, auto value) {
    fields[key] =
        flat ? py::cast(value) : for_each_target<decltype(value)>(targets, [&](Index) { return value; });
  };
  fields[keys.coef] = read_only(to_array(solution.coef, flat));
  fields[keys.method] = keys.methods[int(solution.method)];
  set_each(keys.intercept, solution.intercept);
  set_each(keys.rss, solution.rss);
  set_each(keys.r2, solution.r2);
  set_same(keys.nobs, solution.nobs);
  if (solution.rank >= 0) set_same(keys.rank, solution.rank), set_same(keys.cond, solution.cond);
  if (!flat) {
    set_same(py::str("status"), std::int8_t(solution.status));
    set_same(py::str("converged"), true);
    set_same(py::str("n_iter"), Index{0});
  }
  return fields;
}

}  // namespace fastls::bindings
