#include "fastls/iterative/validation.hpp"

#include <stdexcept>

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/dense_design.hpp"

namespace fastls {
namespace {

// Among faint penalties, the grid grows only while a decade lowers the error by this share. It never
// passes the next share of them, where a lasso's threshold would be lost in the tolerance.
constexpr double least_progress = 1e-4, faintest = 1e-4;
constexpr Index max_extra_decades = 40;
constexpr Index points_per_pass = 32;

double mean_residual(const Design& test, Index target, const Point& point) {
  double mean = test.mean[test.features + target] - point.intercept;
  for (Index i = 0; i < length(point.coef.support); ++i)
    mean -= point.coef.values[i] * test.mean[point.coef.support[i]];
  return mean;
}

/// Each fit's weighted mean squared error on the test design, over the square of `unit`.
Vector test_errors(const Design& test, Index target, const Array<Point>& points, double unit) {
  const Options plain;
  const Objective objective(test, plain, target);
  Vector errors;
  for (Index first = 0; first < length(points); first += points_per_pass) {
    Array<Sparse> answers(std::min(points_per_pass, length(points) - first));
    Array<const Sparse*> sets;
    for (Index s = 0; s < length(answers); ++s)
      sets.push_back(&(answers[s] = objective.from_user(points[first + s].coef)));
    const Vector squares = objective.evaluate(sets, false).squares;
    for (Index s = 0; s < length(answers); ++s) {
      const double bias = mean_residual(test, target, points[first + s]);
      errors.push_back(squares[s] * square(objective.unit / unit) / test.total_weight +
                       (test.intercept ? square(bias / unit) : 0));
    }
  }
  return errors;
}

/// One group's fits on all rows and on each training set, as the strengths come.
class Validation {
 public:
  Validation(const Folds& folds, const PathRequest& request, Index group, TargetPath* results)
      : folds_(folds),
        whole_(*folds.whole()),
        request_(request),
        options_(request.options.for_member(0, group)),
        results_(results),
        latest_(folds.count() + 1) {
    for (Index t = 0; t < whole_.targets; ++t) {
      const double norm = whole_.norm[whole_.features + t];
      units_.push_back((norm > 0 ? norm : 1) / std::sqrt(whole_.total_weight));
      results_[t].nobs = whole_.nobs, results_[t].error_unit = square(units_[t]);
    }
  }

  Index fits_per_point() const { return whole_.targets * (folds_.count() + 1); }

  void extend(const Array<Strength>& strengths, const Progress& progress, Point& worst) {
    const bool leave_one_out = request_.leave_one_out;
    if (leave_one_out && whole_.nobs < 2)
      throw std::invalid_argument("folds=\"loo\" needs at least 2 rows in use.");
    const Index count = folds_.count();
    Errors errors;
    for (Matrix* part : {&errors.mean, &errors.spread, &errors.weighted})
      *part = Matrix(length(strengths), whole_.targets);
    errors.fit_best_only = request_.fit_best_only;
    errors.refit_without = [this](Index row, const Array<Strength>& some) {
      return errors_without(row, some);
    };
    if (request_.keep_residuals) errors.of_rows = Matrix(whole_.rows, length(strengths) * whole_.targets);
    Array<Matrix> by_fold(count);
    Array<Point> worst_by_fold(count);
    const double flops = double(fits_per_point()) * length(strengths) * (1e4 + 10 * square(whole_.features));
    const auto run_task = [&](Index task) {
      if (task > 0)
        return run_fold(task - 1, strengths, progress, by_fold[task - 1], worst_by_fold[task - 1]);
      Fits fits = fit(whole_, 0, strengths, progress, leave_one_out ? &errors : nullptr);
      for (Index t = 0; t < whole_.targets; ++t)
        std::move(fits[t].begin(), fits[t].end(), std::back_inserter(results_[t].points));
    };
    const Index wave = most_at_once(length(strengths));
    for (Index first = 0; first <= count; first += wave)
      parallel_for(std::min(wave, count + 1 - first), flops, [&](Index task) { run_task(first + task); });
    for (const Point& point : worst_by_fold) keep_worse(worst, point);
    if (count > 0) average(by_fold, errors);
    for (Index t = 0; t < whole_.targets && (count > 0 || leave_one_out); ++t) {
      std::copy_n(errors.mean.column(t), length(strengths), std::back_inserter(results_[t].errors));
      std::copy_n(errors.spread.column(t), length(strengths), std::back_inserter(results_[t].spreads));
      Vector& details = results_[t].details;
      details.reserve(details.size() + length(strengths) * errors.of_rows.rows);
      for (Index s = 0; s < length(strengths); ++s) {
        for (const Matrix& fold : by_fold) details.push_back(fold(s, t) * results_[t].error_unit);
        if (leave_one_out && !request_.keep_residuals)
          details.push_back(errors.weighted(s, t) * results_[t].error_unit);
        for (Index i = 0; i < errors.of_rows.rows; ++i)
          details.push_back(errors.of_rows(i, s * whole_.targets + t) * units_[t]);
      }
    }
  }

 private:
  /// Each path holds its fits, and a few squares or columns of X. Threads beyond these help with their loops.
  Index most_at_once(Index points) const {
    const double squares = 4 * square(std::min(whole_.features, whole_.nobs)),
                 working = whole_.has_gram() ? squares + whole_.sweeps * whole_.entries : 2 * whole_.entries,
                 fits = double(points) * whole_.targets * (whole_.features + 16);
    return std::max<Index>(Index(12 * std::max(whole_.entries, negligible_entries) / (working + fits + 1)),
                           2);
  }

  static void keep_worse(Point& worst, const Point& point) {
    if (point.status != Status::ok && !(point.optimality <= worst.optimality)) worst = point;
  }

  Fits fit(const Design& design, Index task, const Array<Strength>& strengths, const Progress& progress,
           Errors* errors) {
    Fits& latest = latest_[task];
    Options options = options_;
    options.sure_fits_only = task == 0 && request_.fit_best_only;
    Fits fits = fit_path(design, options, strengths, latest.empty() ? nullptr : &latest, progress, errors);
    latest.clear();
    for (const Array<Point>& points : fits) latest.push_back({points.back()});
    return fits;
  }

  /// Leaves `errors` empty if no test row is present.
  void run_fold(Index fold, Array<Strength> strengths, const Progress& progress, Matrix& errors,
                Point& worst) {
    const std::shared_ptr<const Design> test = folds_.test(fold);
    if (test == nullptr) return progress ? progress(whole_.targets * length(strengths)) : void();
    const std::shared_ptr<const Design> training = folds_.training(fold);
    if (training == nullptr)
      throw std::invalid_argument(
          "A fold leaves no rows to train on. Use folds that divide the rows in use.");
    const double share =
        training->total_weight / whole_.total_weight * (whole_.weight_scale / training->weight_scale);
    for (Index s = 0; s < length(strengths) && !request_.unscaled; ++s)
      strengths[s].l1 *= share, strengths[s].l2 *= share;
    const Fits fits = fit(*training, fold + 1, strengths, progress, nullptr);
    errors = Matrix(length(strengths), whole_.targets);
    for (const Array<Point>& points : fits) {
      for (const Point& point : points) keep_worse(worst, point);
    }
    parallel_for(errors.cols, 200.0 * errors.cols * errors.rows * whole_.features, [&](Index t) {
      std::copy_n(test_errors(*test, t, fits[t], units_[t]).data(), errors.rows, errors.column(t));
    });
  }

  Matrix errors_without(Index row, const Array<Strength>& strengths) const {
    const auto [training, test] = folds_.leaving_out(row);
    Options exact;
    exact.penalty_factor = options_.penalty_factor;
    const Fits fits = fit_path(*training, exact, strengths, nullptr, {});
    Matrix errors(length(strengths), whole_.targets);
    for (Index t = 0; t < errors.cols; ++t) {
      for (Index s = 0; s < errors.rows; ++s) errors(s, t) = mean_residual(*test, t, fits[t][s]) / units_[t];
    }
    return errors;
  }

  static void average(Array<Matrix>& by_fold, Errors& errors) {
    by_fold.erase(
        std::remove_if(by_fold.begin(), by_fold.end(), [](const Matrix& fold) { return fold.rows == 0; }),
        by_fold.end());
    if (by_fold.empty())
      throw std::invalid_argument("No fold has a row to test on. Use folds that divide the rows in use.");
    const double count = double(by_fold.size());
    for (Index t = 0; t < errors.mean.cols; ++t) {
      for (Index s = 0; s < errors.mean.rows; ++s) {
        double mean = 0, squares = 0;
        for (const Matrix& fold : by_fold) mean += fold(s, t) / count;
        for (const Matrix& fold : by_fold) squares += square(fold(s, t) - mean);
        errors.mean(s, t) = mean, errors.spread(s, t) = std::sqrt(squares / (count - 1) / count);
      }
    }
  }

  const Folds& folds_;
  const Design& whole_;
  const PathRequest& request_;
  const Options options_;
  TargetPath* results_;
  Vector units_;
  Array<Fits> latest_;  // The last point of the whole, then of each fold.
};

bool wants_more_points(const Vector& errors, const Grid& grid) {
  if (errors.empty() || std::min_element(errors.begin(), errors.end()) + 1 != errors.end()) return false;
  const Index last = length(errors) - 1;
  const double size = grid.size_at(last),
               earlier = errors[std::max<Index>(last - grid.points_per_decade(), 0)];
  if (size > grid.faint || last < grid.count) return true;
  return size > faintest * grid.faint && earlier - errors[last] > least_progress * errors[last];
}

}  // namespace

PathResult validate(const Array<std::unique_ptr<Folds>>& groups, const PathRequest& request) {
  PathResult result;
  result.features = groups[0]->whole()->features;
  result.targets.resize(groups.size() * groups[0]->whole()->targets);
  Grid grid = request.grid;
  Array<Validation> validations;
  validations.reserve(groups.size());
  Index fits_per_point = 0;
  for (Index g = 0; g < length(groups); ++g) {
    fits_per_point +=
        validations.emplace_back(*groups[g], request, g, result.targets.data() + g).fits_per_point();
    if (request.strengths.empty()) grid.cover(*groups[g]->whole(), request.options);
  }
  Progress progress;
  if (request.progress)
    progress = [&](Index done) { request.progress(done, fits_per_point * length(result.strengths)); };

  Array<Strength> strengths = request.strengths;
  for (Index point = 0; point < grid.count && request.strengths.empty(); ++point)
    strengths.push_back(grid[point]);
  for (Index decade = 0; !strengths.empty(); ++decade) {
    result.strengths.insert(result.strengths.end(), strengths.begin(), strengths.end());
    for (Validation& validation : validations) validation.extend(strengths, progress, result.worst_in_folds);
    strengths.clear();
    const auto wants_more = [&](const TargetPath& path) { return wants_more_points(path.errors, grid); };
    if (!request.strengths.empty() || decade == max_extra_decades ||
        std::none_of(result.targets.begin(), result.targets.end(), wants_more))
      break;
    for (Index i = 0; i < grid.points_per_decade(); ++i)
      strengths.push_back(grid[length(result.strengths) + i]);
  }
  return result;
}

Array<std::unique_ptr<Folds>> dense_groups(const Dataset& data, const PathRequest& request) {
  Dataset targets_alone = data;
  targets_alone.x.cols = 0;
  const bool apart = data.drop_missing && data.y.cols > 1 && !find_missing(targets_alone).empty();
  Options options = request.options;
  options.l1 = request.strengths.empty() ? request.grid.l1_ratio : 0;
  for (const Strength& strength : request.strengths) options.l1 = std::max(options.l1, strength.l1);
  const Index points = request.strengths.empty() ? request.grid.count : length(request.strengths);
  const Index folds = request.plan.contiguous + length(request.plan.splits);
  Array<std::unique_ptr<Folds>> groups;
  for (Index t = 0; t < (apart ? data.y.cols : 1); ++t) {
    Dataset part = data;
    if (apart) part.y = data.y.column_range(t, 1);
    // Down a default grid on tall data nearly every column enters, so a working set would only build the Gram
    // slowly.
    const bool needs_all = request.strengths.empty() && points >= 20 && data.x.cols <= data.rows.count;
    const bool by_gram = needs_all || gram_pays(part, options, points, folds + 1),
               ridge = options.l1 == 0 && !options.is_iterative();
    require_squares(std::min(data.x.cols, data.rows.count), ridge && points > 1 ? 3 : by_gram ? 2 : 0);
    groups.push_back(dense_folds(part, request.plan, {by_gram, request.leave_one_out, ridge}));
  }
  return groups;
}

}  // namespace fastls
