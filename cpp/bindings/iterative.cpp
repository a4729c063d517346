#include "bindings/iterative.hpp"

#include <cmath>

#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/iterative/row_space.hpp"
#include "fastls/many/partition.hpp"
#include "fastls/reduce/moments.hpp"

namespace fastls::bindings {
namespace {

using Groups = Array<std::unique_ptr<Folds>>;

Indices indices_of(py::handle source) {
  const auto array = source.cast<py::array_t<Index, py::array::c_style>>();
  return {array.data(), array.data() + array.size()};
}

Array<Split> splits_by(py::handle labels, Index count) {
  const auto codes = labels.cast<py::array_t<Index, py::array::c_style>>();
  const Partition partition(codes.data(), codes.size(), count);
  Array<Split> splits(count);
  parallel_for(count, 16.0 * codes.size(), [&](Index fold) { splits[fold].test = listed(partition[fold]); });
  return splits;
}

PathRequest request_from(const py::dict& settings) {
  PathRequest request;
  request.options = options_from(settings["options"]);
  if (settings.contains("strengths")) {
    const Matrix given = to_matrix(settings["strengths"]);
    for (Index i = 0; i < given.rows; ++i) request.strengths.push_back({given(i, 0), given(i, 1)});
  } else {
    request.grid.l1_ratio = settings["l1_ratio"].cast<double>(),
    request.grid.count = settings["count"].cast<Index>();
  }
  request.leave_one_out = settings.contains("loo"), request.keep_residuals = settings.contains("residuals");
  request.fit_best_only = settings.contains("best_only");
  request.unscaled = settings.contains("unscaled");
  request.plan.partition = settings.contains("partition");
  if (settings.contains("contiguous")) request.plan.contiguous = settings["contiguous"].cast<Index>();
  if (settings.contains("labels"))
    request.plan.splits = splits_by(settings["labels"], settings["count_of_labels"].cast<Index>());
  for (const py::handle pair :
       settings.contains("splits") ? settings["splits"].cast<py::list>() : py::list()) {
    Split& split = request.plan.splits.emplace_back(Split{indices_of(pair[py::int_(1)]), {}});
    if (const py::object training = pair[py::int_(0)]; !training.is_none())
      split.training = indices_of(training);
  }
  if (settings.contains("progress")) {
    request.progress = [report = py::object(settings["progress"]).ptr()](Index done, Index total) {
      const py::gil_scoped_acquire locked;
      py::handle{report}(done, total);
    };
  }
  return request;
}

/// With the axes (points, features, targets). If `listed`, there is a row for each fit that was made instead.
py::array coefficients_of(PathResult& result, bool listed, const std::optional<RowSpace>& space) {
  const Index points = length(result.strengths), targets = length(result.targets),
              features = space ? space->features() : result.features, stride = listed ? 1 : targets;
  Array<Point*> fits;
  for (Index i = 0; i < points * targets; ++i) {
    Point& point = result.targets[i % targets].points[i / targets];
    if (!(listed && std::isnan(point.optimality))) fits.push_back(&point);
  }
  const Index made = length(fits);
  // NumPy's zeros take no time, and no memory until they are written.
  py::array coef = py::module_::import("numpy").attr(space ? "empty" : "zeros")(
      listed ? py::tuple(py::make_tuple(made, features))
             : py::tuple(py::make_tuple(points, features, targets)));
  Array<double*> places;
  for (Index i = 0; i < made; ++i)
    places.push_back(static_cast<double*>(coef.mutable_data()) + i / stride * features * stride + i % stride);
  if (space) {
    run_released(infinity, [&] { space->expand(fits, places, stride); });
    return coef;
  }
  parallel_ranges(made, stride, 16.0 * made * features, [&](Index first, Index count) {
    for (Index c = first; c < first + count; ++c) {
      const Sparse found = std::move(fits[c]->coef);
      for (Index i = 0; i < length(found.support); ++i)
        places[c][found.support[i] * stride] = found.values[i];
    }
  });
  return coef;
}

py::dict fields_of(PathResult result, bool listed, const std::optional<RowSpace>& space) {
  const Index points = length(result.strengths), targets = length(result.targets);
  py::dict fields;
  fields["coef"] = coefficients_of(result, listed, space);
  const auto set = [&](const char* name, auto entry) {
    py::array_t<decltype(entry(result.targets[0], 0))> array({points, targets});
    auto* out = array.mutable_data();
    for (Index s = 0; s < points; ++s) {
      for (const TargetPath& path : result.targets) *out++ = entry(path, s);
    }
    fields[name] = array;
  };
  const auto set_member = [&](const char* name, auto member) {
    set(name, [member](const TargetPath& path, Index s) { return path.points[s].*member; });
  };
  set_member("intercept", &Point::intercept), set_member("rss", &Point::rss), set_member("r2", &Point::r2);
  set_member("optimality", &Point::optimality), set_member("n_iter", &Point::n_iter);
  set("status", [](const TargetPath& path, Index s) { return std::int8_t(path.points[s].status); });
  set("nobs", [](const TargetPath& path, Index) { return path.nobs; });
  if (targets == 0 || !result.targets[0].errors.empty()) {
    set("errors", [](const TargetPath& path, Index s) { return path.errors[s]; });
    set("spreads", [](const TargetPath& path, Index s) { return path.spreads[s]; });
    set("error_unit", [](const TargetPath& path, Index) { return path.error_unit; });
    py::list details;
    for (const TargetPath& path : result.targets)
      details.append(py::array_t<double>(length(path.details), path.details.data()));
    fields["details"] = details;
  }

  py::array_t<double> l1(points), l2(points);
  py::tuple methods(points);
  for (Index s = 0; s < points; ++s) {
    l1.mutable_data()[s] = result.strengths[s].l1, l2.mutable_data()[s] = result.strengths[s].l2;
    methods[s] = method_names[targets > 0 ? int(result.targets[0].points[s].method) : 0];
  }
  fields["l1"] = l1, fields["l2"] = l2, fields["methods"] = methods;
  if (const Point& worst = result.worst_in_folds; worst.status != Status::ok)
    fields["short_fold"] = py::make_tuple(worst.optimality, worst.n_iter);
  return fields;
}

py::dict run(const py::dict& settings, const std::function<Groups(const PathRequest&)>& make_groups,
             const std::optional<RowSpace>& space = {}) {
  const PathRequest request = request_from(settings);
  try {
    return fields_of(run_released(infinity,
                                  [&] {
                                    const Groups groups = make_groups(request);
                                    for (const auto& group : groups) {
                                      if (group->whole() == nullptr) throw MethodFailed{Status::no_rows, 0};
                                    }
                                    return validate(groups, request);
                                  }),
                     request.fit_best_only, space);
  } catch (const MethodFailed& failure) {
    return py::dict(py::arg("status") = int(failure.status), py::arg("stable_step") = failure.stable_step);
  }
}

py::dict dense_path(py::handle x, py::handle y, py::handle weights, bool intercept, bool drop_missing,
                    const py::dict& settings) {
  const DatasetArgument data(x, y, weights, intercept, drop_missing);
  std::optional<RowSpace> space;
  const auto make_groups = [&](const PathRequest& request) {
    space = RowSpace::of(*data, request);
    return dense_groups(space ? space->reduced() : *data, request);
  };
  return run(settings, make_groups, space);
}

py::array deviations(py::handle y, py::handle weights) {
  const DatasetArgument argument(y, y, weights, true, false);
  Dataset data = *argument;
  data.x.cols = 0;
  Vector found = run_released(entries_of(data), [&] { return column_moments(data, Census(data)).deviation; });
  return to_array(as_column(found), true);
}

}  // namespace

py::dict run_path(const DesignOfRows& design_of, const py::dict& settings) {
  const Index rows = settings["rows"].cast<Index>();
  const Indices present = settings.contains("present") ? indices_of(settings["present"]) : Indices();
  return run(settings, [&](const PathRequest& request) {
    Groups groups;
    groups.push_back(folds_of(design_of, rows, present, request.plan));
    return groups;
  });
}

void bind_iterative(py::module_& module) {
  module.def("path", dense_path), module.def("deviations", deviations);
}

}  // namespace fastls::bindings
