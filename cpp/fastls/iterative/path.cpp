#include "fastls/iterative/path.hpp"

#include <numeric>
#include <stdexcept>

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"

namespace fastls {
namespace {

// A singular value decomposition takes as long as this many Cholesky factorisations.
constexpr Index max_factorisations = 16;
// Ridge fits are dense, so only this many are checked at a time.
constexpr Index points_per_pass = 24;
constexpr Index max_sparse_order = 5000;

class PathFitter {
 public:
  PathFitter(const Design& design, const Options& options, const Array<Strength>& strengths,
             const Progress& progress)
      : design_(design),
        options_(options),
        strengths_(strengths),
        progress_(progress),
        fits_(design.targets) {
    objectives_.reserve(design.targets);
    for (Index t = 0; t < design.targets; ++t)
      objectives_.emplace_back(design, options, t), fits_[t].resize(strengths.size());
  }

  Fits run(const Fits* starts, Errors* errors) {
    if (design_.targets == 0) return {};
    may_decompose_ = errors != nullptr || has_cheap_spectrum(design_);
    Indices falling(strengths_.size()), shared;
    std::iota(falling.begin(), falling.end(), 0);
    std::stable_sort(falling.begin(), falling.end(), [&](Index a, Index b) {
      return std::pair(strengths_[a].l1, strengths_[a].l2) > std::pair(strengths_[b].l1, strengths_[b].l2);
    });
    for (const Index point : falling)
      is_separate(strengths_[point]) ? fit_separately(point) : shared.push_back(point);
    const bool is_ridge = !shared.empty() && strengths_[shared[0]].l1 == 0 && !options_.is_iterative();
    const bool by_spectrum = is_ridge && may_decompose_;
    if (by_spectrum || errors != nullptr)
      decompose(errors != nullptr ? falling : shared, by_spectrum, errors);
    if (!by_spectrum && !shared.empty()) iterate(shared, starts);
    return std::move(fits_);
  }

 private:
  /// Named direct methods and gradient descent share nothing between points. Nor does least squares,
  /// which has to be the shortest, nor ridge without a decomposition.
  bool is_separate(Strength strength) const {
    if (!design_.solve_directly || options_.method == Method::admm) return false;
    const bool plain = strength.l1 == 0 && (strength.l2 == 0 || !may_decompose_) && options_.lower == nullptr;
    return plain || options_.method != Method::automatic || options_.rcond;
  }

  void report(Index points) const {
    if (progress_) progress_(points);
  }

  void fit_separately(Index index) {
    Options options = options_;
    options.l2 = strengths_[index].l2, options.keep_history = false;
    const Solution solution = design_.solve_directly(options);
    if (!solution.has_answer()) throw MethodFailed{solution.status, solution.stable_step};
    for (Index t = 0; t < design_.targets; ++t) {
      Point& point = fits_[t][index] = {};
      for (Index j = 0; j < design_.features; ++j) point.coef.add(j, solution.coef(j, t));
      point.intercept = solution.intercept[t], point.rss = solution.rss[t], point.r2 = solution.r2[t];
      point.n_iter = solution.iterations_of(t), point.status = solution.status_of(t),
      point.method = solution.method;
      const Objective& objective = objectives_[t];
      const Sparse u = objective.from_user(point.coef);
      point.optimality =
          objective.optimality(u, objective.evaluate({&u}).products.data, objective.level(strengths_[index]));
    }
    report(design_.targets);
  }

  void iterate(const Indices& points, const Fits* starts) {
    Array<Strength> strengths;
    for (const Index point : points) strengths.push_back(strengths_[point]);
    const double flops =
        design_.has_gram() ? design_.targets * length(points) * (1e4 + 10 * square(design_.features)) : 0;
    parallel_for(design_.targets, flops, [&](Index t) {
      const Objective& objective = objectives_[t];
      const Sparse start = starts != nullptr ? objective.from_user((*starts)[t].back().coef)
                                             : objective.from_user(options_.init_of(t));
      Array<Point> found = follow_path(objective, strengths, start, nullptr, progress_);
      for (Index i = 0; i < length(points); ++i) fits_[t][points[i]] = std::move(found[i]);
    });
  }

  /// `points` fall. Each band of them takes one decomposition.
  void decompose(const Indices& points, bool with_fits, Errors* errors) {
    // Leverages take a pass over the rows for each factorisation, as long as this many factorisations.
    const Index pass = errors == nullptr ? 0 : 1 + design_.rows / (3 * std::max<Index>(design_.features, 1));
    const bool wide = design_.features > design_.rows,
               singly = length(points) * (1 + pass) <= max_factorisations;
    if (design_.sweeps && std::min(design_.features, design_.rows) > max_sparse_order)
      throw std::length_error(
          "folds=\"loo\" on a sparse X needs at most 5,000 rows or columns. Use a number of folds.");
    for (auto first = points.begin(), last = first; first != points.end(); first = last) {
      const double top = strengths_[*first].l2;
      last = wide ? points.end() : std::find_if(first, points.end(), [&](Index point) {
        return strengths_[point].l2 * (singly ? 1 : max_band_ratio) < top;
      });
      const double least = strengths_[last[-1]].l2;
      const Indices band(first, last);
      const auto spectrum = wide ? wide_spectrum(objectives_[0], ridges_of(band))
                                 : tall_spectrum(objectives_[0], least, least == top);
      if (errors != nullptr) record_errors(*spectrum, band, *errors);
      Indices batch;
      for (const Index point : band) {
        if (with_fits && !is_separate(strengths_[point])) {
          const bool doubtful = strengths_[point].l2 < spectrum->least_reliable && design_.solve_directly;
          doubtful ? fit_separately(point) : batch.push_back(point);
        }
        if (batch.empty() || (length(batch) < points_per_pass && point != band.back())) continue;
        for (const Objective& objective : objectives_) fit_from(*spectrum, objective, batch);
        batch.clear();
      }
    }
  }

  Vector ridges_of(const Indices& points) const {
    Vector l2;
    for (const Index point : points) l2.push_back(strengths_[point].l2);
    return l2;
  }

  void record_errors(const RidgeSpectrum& spectrum, const Indices& band, Errors& errors) const {
    const Index targets = design_.targets;
    const Matrix each(errors.of_rows.rows, errors.of_rows.cols > 0 ? length(band) * targets : 0);
    const ErrorSums sums = spectrum.leave_one_out(ridges_of(band), each);
    for (Index s = 0; s * targets < each.cols; ++s)
      errors.of_rows.column_range(band[s] * targets, targets).assign(each.column_range(s * targets, targets));
    const double rows = double(design_.nobs);
    for (Index t = 0; t < design_.targets; ++t) {
      for (Index s = 0; s < length(band); ++s) {
        const double mean = errors.mean(band[s], t) = sums.squares(s, t) / rows;
        errors.spread(band[s], t) =
            std::sqrt(std::max(sums.fourths(s, t) / rows - square(mean), 0.0) / (rows - 1));
      }
    }
  }

  /// A fit that fails its check is finished by iterating.
  void fit_from(const RidgeSpectrum& spectrum, const Objective& objective, const Indices& batch) {
    const Matrix found = spectrum.coefficients(objective.target, ridges_of(batch));
    Array<Sparse> answers(batch.size());
    Array<const Sparse*> sets;
    for (Index s = 0; s < found.cols; ++s) {
      answers[s].support.reserve(found.rows), answers[s].values.reserve(found.rows);
      for (Index j = 0; j < found.rows; ++j) answers[s].add(j, found(j, s));
      sets.push_back(&answers[s]);
    }
    const Evaluation checked = objective.evaluate(sets);
    for (Index s = 0; s < found.cols; ++s) {
      const Strength strength = strengths_[batch[s]];
      Point& point = fits_[objective.target][batch[s]] = objective.to_user(answers[s], checked.squares[s]);
      point.optimality =
          objective.optimality(answers[s], checked.products.column(s), objective.level(strength));
      point.method = Method::svd;
      if (point.optimality <= std::max(options_.tol, Options().tol)) continue;
      point = std::move(
          follow_path(objective, {strength}, point.optimality < 1 ? answers[s] : Sparse(), nullptr, {})[0]);
    }
    report(found.cols);
  }

  const Design& design_;
  const Options& options_;
  const Array<Strength>& strengths_;
  const Progress& progress_;
  Array<Objective> objectives_;
  Fits fits_;
  bool may_decompose_ = false;
};

}  // namespace

Fits fit_path(const Design& design, const Options& options, const Array<Strength>& strengths,
              const Fits* starts, const Progress& progress, Errors* errors) {
  return PathFitter(design, options, strengths, progress).run(starts, errors);
}

bool has_cheap_spectrum(const Design& design) {
  constexpr Index max_cheap_order = 1000;
  return !design.sweeps || design.features <= max_cheap_order;
}

}  // namespace fastls
