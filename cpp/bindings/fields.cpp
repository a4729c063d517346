#include "bindings/fields.hpp"

#include "bindings/inference.hpp"

namespace fastls::bindings {
namespace {

py::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

/// Made once: building the keys would take longer than a small fit.
struct Keys {
  py::handle coef = interned("coef"), intercept = interned("intercept"), rss = interned("rss"),
             r2 = interned("r2"), rank = interned("rank"), cond = interned("cond"), nobs = interned("nobs"),
             method = interned("method"), status = interned("status"), converged = interned("converged"),
             n_iter = interned("n_iter"), optimality = interned("optimality"), history = interned("history");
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
  if (!solution.has_answer()) {
    fields[keys.status] = int(solution.status);
    if (solution.status == Status::not_converged) fields["stable_step"] = solution.stable_step;
    return fields;
  }
  const Index targets = solution.coef.cols;
  const auto set = [&](py::handle key, auto entry) {
    fields[key] = flat ? py::cast(entry(0)) : for_each_target<decltype(entry(0))>(targets, entry);
  };
  const auto set_each = [&](py::handle key, const Vector& values) {
    set(key, [&](Index t) { return values[t]; });
  };
  const auto set_same = [&](py::handle key, auto value) { set(key, [&](Index) { return value; }); };
  fields[keys.coef] = read_only(to_array(solution.coef, flat));
  fields[keys.method] = keys.methods[int(solution.method)];
  set_each(keys.intercept, solution.intercept);
  set_each(keys.rss, solution.rss);
  set_each(keys.r2, solution.r2);
  set_same(keys.nobs, solution.nobs);
  if (solution.rank >= 0) set_same(keys.rank, solution.rank), set_same(keys.cond, solution.cond);
  if (!flat || solution.status != Status::ok) {
    set(keys.status, [&](Index t) { return std::int8_t(solution.status_of(t)); });
    set(keys.converged, [&](Index t) { return solution.status_of(t) == Status::ok; });
  }
  const bool iterative = !solution.optimality.empty();
  if (!flat || iterative) set(keys.n_iter, [&](Index t) { return solution.iterations_of(t); });
  if (iterative) set_each(keys.optimality, solution.optimality);
  if (solution.uncertainty) add_uncertainty(fields, solution.uncertainty);
  if (solution.history.cols > 0) fields[keys.history] = read_only(to_array(solution.history, flat));
  return fields;
}

}  // namespace fastls::bindings
