#include "fastls/iterative/path.hpp"

#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/ridge_path.hpp"

namespace fastls {
namespace {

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
    if (by_spectrum || errors != nullptr) {
      for (const Index point : fit_ridge_path(objectives_, strengths_, errors != nullptr ? falling : shared,
                                              by_spectrum ? shared : Indices(), progress_, fits_, errors))
        fit_separately(point);
    }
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

  /// An elastic net's factor lasts for only some points, so little is lost by starting anew in a few places.
  Index count_legs(const Indices& points) const {
    constexpr Index features_per_leg = 128, points_per_leg = 16, max_legs = 8;
    const bool ridge_changes = strengths_[points.front()].l2 != strengths_[points.back()].l2;
    if (!design_.has_gram() || !ridge_changes || design_.features < features_per_leg) return 1;
    // Each has a factor of its own, and together they must stay within twice the size of X.
    const Index legs = std::min({design_.features / features_per_leg, length(points) / points_per_leg,
                                 2 * design_.nobs / design_.features, max_legs});
    return ceil_div(std::max<Index>(legs, 1), design_.targets);
  }

  void iterate(const Indices& points, const Fits* starts) {
    const Index legs = count_legs(points), count = length(points);
    const double flops =
        design_.has_gram() ? design_.targets * count * (1e4 + 10 * square(design_.features)) : 0;
    parallel_for(design_.targets * legs, flops, [&](Index task) {
      // The last legs take longest, and so start first.
      const Index t = task / legs, leg = legs - 1 - task % legs, first = count * leg / legs,
                  end = count * (leg + 1) / legs;
      const Objective& objective = objectives_[t];
      const Sparse start = starts != nullptr ? objective.from_user((*starts)[t].back().coef)
                                             : objective.from_user(options_.init_of(t));
      Array<Strength> strengths;
      for (Index i = first; i < end; ++i) strengths.push_back(strengths_[points[i]]);
      Array<Point> found = follow_path(objective, strengths, start, nullptr, progress_);
      for (Index i = first; i < end; ++i) fits_[t][points[i]] = std::move(found[i - first]);
    });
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
