#include "fastls/iterative/working_set.hpp"

#include "fastls/iterative/admm.hpp"
#include "fastls/iterative/column_set.hpp"
#include "fastls/iterative/proximal_passes.hpp"

namespace fastls {
namespace {

// A pass over X checks this many points in little more than the time for one.
constexpr Index window_points = 6;
// Inexact answers need not lower the objective, so they could go on for ever.
constexpr Index max_rough_rounds = 12;
// A tolerance above this asks for speed, and the answer is not refined past it.
constexpr double max_exact_tol = 1e-9;

/// A point that has not yet passed its check against all columns.
struct Pending {
  Index index;
  Objective::Level level;
  Tally tally;
  bool far;  // From its optimum, as after a long step of the penalty.
  Sparse u = {};
  bool solved = false, rough = false;
  double violation = infinity;
  Index rounds = 0, outsiders = 0;
};

class PathFollower {
 public:
  PathFollower(const Objective& objective, const Array<Strength>& strengths, Vector* history,
               const Progress& progress)
      : objective_(objective),
        strengths_(strengths),
        history_(history),
        progress_(progress),
        set_(objective, strengths.size() == 1),
        points_(strengths.size()) {}

  Array<Point> run(const Sparse& start) {
    latest_ = start;
    design_.has_gram() ? run_on_all_columns() : strengths_.size() == 1 ? run_single() : run_in_windows();
    return std::move(points_);
  }

 private:
  Subproblem& problem() const { return set_.problem(); }

  Pending pending(Index index) const {
    const bool far = index == 0 || strengths_[index].l1 < 0.7 * strengths_[index - 1].l1;
    return {index, objective_.level(strengths_[index]), {options_.max_iter, 0, history_}, far};
  }

  void minimise(Pending& point) {
    const double goal = point.rough ? std::max(0.05 * point.violation, options_.tol) : options_.tol;
    if (exact_) set_.widen(point.level);
    for (bool changed = !set_.is_shrinking(); changed; changed = set_.change_form()) {
      if (options_.method == Method::admm) {
        run_admm(problem(), goal, exact_, point.rough, point.far, point.tally);
      } else {
        if (point.far) problem().approach(goal, point.tally);
        if (!point.rough) problem().finish(goal, exact_, point.tally);
      }
    }
    point.rough |= set_.is_shrinking();
  }

  /// With a tolerance of 0, every step is taken.
  void use_up_steps(Pending& point) {
    while (options_.tol == 0 && !point.tally.spent()) {
      const Index before = point.tally.count;
      minimise(point);
      if (point.tally.count == before) point.tally.record(problem().optimality());
    }
  }

  void accept(Pending& point, double squares) {
    Point& result = points_[point.index] = objective_.to_user(point.u, squares);
    point.tally.amend(result.optimality = point.violation);
    result.n_iter = point.tally.count;
    result.status = point.violation <= options_.tol ? Status::ok : Status::not_converged;
    result.method = options_.method == Method::admm ? Method::admm : Method::active_set;
    if (progress_) progress_(1);
  }

  void run_on_all_columns() {
    set_.spread(latest_), problem().refresh();
    for (Index index = 0; index < length(strengths_); ++index) {
      if (index % 8 == 7) check_interrupt();
      Pending point = pending(index);
      set_.set_penalties(point.level);
      minimise(point);
      use_up_steps(point);
      point.u = problem().coefficients(), point.violation = problem().optimality();
      accept(point, objective_.squares_from_products(point.u, problem().products.data()));
    }
  }

  void run_single() {
    Pending point = pending(0);
    point.u = latest_;
    Evaluation checked = objective_.evaluate({&point.u});
    survey(point, checked.products.data);
    bool may_pass = !design_.sweeps && options_.method != Method::admm && options_.tol > 0, first = true;
    for (double drift = 0;;) {
      set_.choose({&point.u}, point.level);
      set_.spread(point.u), problem().refresh();
      const Vector u = problem().u, products = problem().products;
      solve_on_set(point);
      drift += problem().size() == length(u) ? problem().distance_from(u, products) : infinity;
      if (std::exchange(first, false) && may_pass && is_plainly_dense(point, drift) && suits_passes(point)) {
        point.u = latest_;
      } else {
        if (!update_near(point, drift, checked)) checked = objective_.evaluate({&point.u}), drift = 0;
        if (check(point, checked.products.data, checked.squares[0])) return;
        if (!may_pass || drift > 0 || !suits_passes(point)) continue;
      }
      if (descend_by_passes(objective_, point.level, exact_, point.u, checked, point.tally)) {
        point.violation = objective_.optimality(point.u, checked.products.data, point.level);
        return accept(point, checked.squares[0]);
      }
      set_.forget_promises(), survey(point, checked.products.data);
      may_pass = false, point.outsiders = 0, point.rough = true;
    }
  }

  /// No product has changed by more than the `drift` of the residual since the last pass. If that leaves few
  /// columns in doubt, updates only theirs and the set's. The others stay as they were, within their
  /// thresholds.
  bool update_near(const Pending& point, double drift, Evaluation& checked) const {
    const Index limit = design_.features / 6;
    double* products = checked.products.data;
    const Indices doubtful = set_.doubtful(point.level, products, drift, limit);
    if (length(doubtful) > limit) return false;
    for (Index i = 0; i < problem().size(); ++i) products[problem().columns[i]] = problem().products[i];
    checked.squares[0] = objective_.squares_from_products(point.u, products);
    if (doubtful.empty()) return true;
    Vector found(doubtful.size());
    design_.correlate(subset_of(doubtful), objective_.residual(point.u), as_column(found));
    for (Index i = 0; i < length(doubtful); ++i) products[doubtful[i]] = found[i];
    return true;
  }

  bool has_strong_ridge(const Pending& point) const {
    constexpr double strong_ridge = 0.2;
    return set_.has_ridges(subset_of(point.u.support), point.level, strong_ridge);
  }

  /// Most of the columns that violated at the start still do, with no pass to confirm it, under a strong
  /// ridge or if the first set has hardly moved the residual.
  bool is_plainly_dense(const Pending& point, double drift) const {
    return has_strong_ridge(point) || (4 * point.outsiders > 3 * design_.features && square(drift) < 0.5);
  }

  bool suits_passes(const Pending& point) const {
    // Passes take many more iterations than active sets, so a low limit leaves no room for them.
    constexpr Index min_iterations = 300;
    // They cannot find what a faint ridge does along a null vector.
    constexpr double faint_ridge = 1e-7;
    // A factor that all columns share keeps their steps short, and these spread it over a swollen support.
    constexpr double max_coherence = 0.1;
    const Subset support = subset_of(point.u.support);
    if (!set_.is_crowded(support.count) || point.tally.limit - point.tally.count < min_iterations)
      return false;
    if (point.level.root_ridge > 0 && !set_.has_ridges(support, point.level, faint_ridge)) return false;
    const Index bound = support.count + point.outsiders;
    // Past the rows, passes are quick while the ridge is near the eigenvalues of the support's Gram.
    const bool matched = set_.has_ridges(support, point.level, double(bound) / double(6 * design_.rows));
    const Ridge ridge = !has_strong_ridge(point) ? Ridge::weak : matched ? Ridge::dominant : Ridge::strong;
    return passes_pay(design_, support.count, bound, ridge) && problem().coherence() < max_coherence;
  }

  void run_in_windows() {
    Evaluation checked = objective_.evaluate({&latest_});
    Vector newest(checked.products.data, checked.products.data + design_.features);
    Array<Pending> window;
    for (Index next = 0; next < length(strengths_) || !window.empty();) {
      const Index known = next;
      while (next < length(strengths_) && length(window) < window_points) {
        Pending point = pending(next);
        if (!window.empty() && (point.far || window.back().far)) break;
        window.push_back(std::move(point)), ++next;
      }
      if (next > known) survey(window.back(), newest.data());
      checked = objective_.evaluate(solve_window(window));
      if (window.back().index == next - 1) {
        std::copy_n(checked.products.column(length(window) - 1), design_.features, newest.data());
        latest_ = window.back().u;
      }
      Array<Pending> failed;
      for (Index s = 0; s < length(window); ++s) {
        if (!check(window[s], checked.products.column(s), checked.squares[s]))
          failed.push_back(std::move(window[s]));
      }
      window = std::move(failed);
    }
  }

  Array<const Sparse*> solve_window(Array<Pending>& window) {
    Array<const Sparse*> used{&latest_};
    for (const Pending& point : window) used.push_back(&point.u);
    set_.choose(used, window.back().level);
    // New points come last, and each but the first goes on from the one before.
    bool follows = false;
    for (Pending& point : window) {
      if (!follows) set_.spread(point.solved ? point.u : latest_), problem().refresh();
      follows = !point.solved;
      solve_on_set(point);
    }
    used.erase(used.begin());
    return used;
  }

  void solve_on_set(Pending& point) {
    set_.set_penalties(point.level);
    // While many columns are still to come, an exact answer would be wasted, unless it costs less than a
    // pass.
    const double size = double(problem().size());
    const bool unsettled = point.outsiders > 8 + set_.support() / 16 && !set_.is_nearly_all(problem().size());
    if (point.solved && ((!point.rough && !unsettled) || set_.is_rescued())) point.far = false;
    point.rough =
        point.far && unsettled && ++point.rounds <= max_rough_rounds && size * size * size > design_.entries;
    minimise(point);
    point.u = problem().coefficients(), point.solved = true;
  }

  void survey(Pending& point, const double* products) {
    const Outsiders outsiders = set_.survey(point.level, products);
    point.outsiders = outsiders.count, point.violation = outsiders.violation;
  }

  /// Accepts the point, unless more work can improve it.
  bool check(Pending& point, const double* products, double squares) {
    survey(point, products);
    const double outside = point.violation;
    double inside = 0;
    set_.spread(point.u);
    for (Index i = 0; i < problem().size(); ++i) {
      const Index j = problem().columns[i];
      inside = worse(inside, objective_.penalty(j, point.level).gain(problem().u[i], products[j]));
    }
    point.tally.amend(point.violation = worse(outside, inside));
    const double harmless = exact_ ? std::min(options_.tol, problem().harmless_gain()) : options_.tol;
    const bool settled = !point.rough && !(outside > std::max({harmless, problem().noise(), inside}));
    if (!settled && !point.tally.spent()) return false;
    if (options_.tol == 0 && !point.tally.spent()) {
      set_.set_penalties(point.level), problem().refresh();
      use_up_steps(point);
      point.u = problem().coefficients();
      return false;
    }
    accept(point, squares);
    return true;
  }

  const Objective& objective_;
  const Design& design_ = objective_.design;
  const Options& options_ = objective_.options;
  const bool exact_ = options_.tol <= max_exact_tol;
  const Array<Strength>& strengths_;
  Vector* history_;
  const Progress& progress_;
  ColumnSet set_;
  Array<Point> points_;
  Sparse latest_;  // The answer at the furthest point so far.
};

}  // namespace

Array<Point> follow_path(const Objective& objective, const Array<Strength>& strengths, const Sparse& start,
                         Vector* history, const Progress& progress) {
  return PathFollower(objective, strengths, history, progress).run(start);
}

}  // namespace fastls
