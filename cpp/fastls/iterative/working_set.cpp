#include "fastls/iterative/working_set.hpp"

#include "fastls/iterative/admm.hpp"
#include "fastls/iterative/held_columns.hpp"

namespace fastls {
namespace {

// A pass over X checks this many points in little more than the time for one.
constexpr Index window_points = 6;
// The set has room for this many columns beside the support, or for as many again.
constexpr Index min_spare = 64;
// A column within this share of its threshold is likely to cross it.
constexpr double margin = 0.1;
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
  Sparse u;
  bool solved = false, rough = false;
  double violation = infinity;
  Index rounds = 0;
  Index outsiders = 0;  // Columns outside the set that violate the KKT conditions.
};

class PathFollower {
 public:
  PathFollower(const Objective& objective, const Array<Strength>& strengths, Vector* history,
               const Progress& progress)
      : objective_(objective),
        strengths_(strengths),
        history_(history),
        progress_(progress),
        problem_(gram_subproblem(objective)),
        points_(strengths.size()) {}

  Array<Point> run(const Sparse& start) {
    design_.has_gram() ? run_on_all_columns(start) : run_on_working_set(start);
    return std::move(points_);
  }

 private:
  Pending pending(Index index) const {
    const bool far = index == 0 || strengths_[index].l1 < 0.7 * strengths_[index - 1].l1;
    return {index, objective_.level(strengths_[index]), {options_.max_iter, 0, history_}, far, {}};
  }

  void set_penalties(Objective::Level level) {
    for (Index i = 0; i < problem_->size(); ++i)
      problem_->penalties[i] = objective_.penalty(problem_->columns[i], level);
  }

  void minimise(Pending& point) {
    const bool exact = options_.tol <= max_exact_tol;
    const double goal = point.rough ? std::max(0.05 * point.violation, options_.tol) : options_.tol;
    if (options_.method == Method::admm)
      return run_admm(*problem_, goal, exact, point.rough, point.far, point.tally);
    if (point.far) problem_->approach(goal, point.tally);
    if (!point.rough) problem_->finish(goal, exact, point.tally);
  }

  /// With a tolerance of 0, every step is taken.
  void use_up_steps(Pending& point) {
    while (options_.tol == 0 && !point.tally.spent()) {
      const Index before = point.tally.count;
      minimise(point);
      if (point.tally.count == before) point.tally.record(problem_->optimality());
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

  void run_on_all_columns(const Sparse& start) {
    for (Index i = 0; i < length(start.support); ++i) problem_->u[start.support[i]] = start.values[i];
    problem_->refresh();
    for (Index index = 0; index < length(strengths_); ++index) {
      if (index % 8 == 7) check_interrupt();
      Pending point = pending(index);
      set_penalties(point.level);
      minimise(point);
      use_up_steps(point);
      point.u = problem_->coefficients(), point.violation = problem_->optimality();
      accept(point, objective_.squares_from_products(point.u, problem_->products.data()));
    }
  }

  void run_on_working_set(const Sparse& start) {
    place_.assign(design_.features, -1), promise_.assign(design_.features, -infinity);
    latest_ = start;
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
      choose_columns(window);
      Array<const Sparse*> sets;
      for (Pending& point : window) solve_on_set(point), sets.push_back(&point.u);
      checked = objective_.evaluate(sets);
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

  /// Counts the point's outsiders, sets its violation to theirs, and notes how promising each column is.
  void survey(Pending& point, const double* products) {
    const double least = options_.tol / 2;
    point.outsiders = 0, point.violation = 0;
    for (Index j = 0; j < design_.features; ++j) {
      const Penalty penalty = objective_.penalty(j, point.level);
      if (std::abs(products[j]) < (1 - margin) * penalty.threshold) continue;
      const double gain = penalty.gain(0, products[j]);
      if (gain > -margin * penalty.threshold) promise_[j] = std::max(promise_[j], gain);
      if (place_[j] >= 0) continue;
      point.outsiders += gain > least, point.violation = worse(point.violation, gain);
    }
  }

  /// Accepts the point, unless more work can improve it.
  bool check(Pending& point, const double* products, double squares) {
    survey(point, products);
    const double outside = point.violation;
    double inside = 0;
    spread(point.u);
    for (Index i = 0; i < problem_->size(); ++i) {
      const Index j = problem_->columns[i];
      inside = worse(inside, objective_.penalty(j, point.level).gain(problem_->u[i], products[j]));
    }
    point.tally.amend(point.violation = worse(outside, inside));
    const bool settled = !point.rough && !(outside > std::max({options_.tol, problem_->noise(), inside}));
    if (!settled && !point.tally.spent()) return false;
    if (options_.tol == 0 && !point.tally.spent()) {
      set_penalties(point.level), problem_->refresh();
      use_up_steps(point);
      point.u = problem_->coefficients();
      return false;
    }
    accept(point, squares);
    return true;
  }

  void spread(const Sparse& u) {
    std::fill(problem_->u.begin(), problem_->u.end(), 0.0);
    for (Index i = 0; i < length(u.support); ++i) problem_->u[place_[u.support[i]]] = u.values[i];
  }

  void solve_on_set(Pending& point) {
    if (point.solved || point.index != last_solved_ + 1 || !fresh_) {
      spread(point.solved ? point.u : latest_);
      problem_->refresh();
    }
    set_penalties(point.level);
    // While many columns are still to come, an exact answer would be wasted, unless it costs less than a
    // pass.
    const double size = double(problem_->size());
    const bool unsettled = point.outsiders > 8 + support_ / 16 && !is_nearly_all(problem_->size());
    if (point.solved && !point.rough && !unsettled) point.far = false;
    point.rough =
        point.far && unsettled && ++point.rounds <= max_rough_rounds && size * size * size > design_.entries;
    minimise(point);
    point.u = problem_->coefficients();
    fresh_ = !point.solved, point.solved = true, last_solved_ = point.index;
  }

  /// Keeps every column that a pending point uses, and fills up with the most promising.
  void choose_columns(const Array<Pending>& window) {
    Indices wanted;
    const auto want = [&](const Sparse& u) {
      for (const Index j : u.support) {
        if (promise_[j] < infinity) promise_[j] = infinity, wanted.push_back(j);
      }
    };
    want(latest_);
    for (const Pending& point : window) want(point.u);
    support_ = length(wanted);
    Indices candidates;
    for (Index j = 0; j < design_.features; ++j) {
      if (promise_[j] > -infinity && promise_[j] < infinity && design_.norm[j] > 0) candidates.push_back(j);
    }
    const bool all_free = strengths_[window.back().index].l1 == 0 && options_.lower == nullptr;
    Index room = spare_room();
    if (is_nearly_all(support_ + std::min(length(candidates), room))) {
      room = design_.features, candidates.clear();
      for (Index j = 0; j < design_.features; ++j) {
        if (promise_[j] < infinity && design_.norm[j] > 0) candidates.push_back(j);
      }
    }
    const Index spare = all_free ? length(candidates) : std::min(length(candidates), room);
    std::nth_element(candidates.begin(), candidates.begin() + spare, candidates.end(), [&](Index a, Index b) {
      return promise_[a] != promise_[b] ? promise_[a] > promise_[b] : a < b;
    });
    for (Index i = 0; i < spare; ++i) promise_[candidates[i]] = infinity, wanted.push_back(candidates[i]);
    if (!outgrown_ && outgrows_gram(wanted, all_free, window.back().level)) leave_gram();

    Indices newcomers, vacated;
    for (const Index j : wanted) {
      if (place_[j] < 0) newcomers.push_back(j);
    }
    std::sort(newcomers.begin(), newcomers.end());
    const Index excess = problem_->size() + length(newcomers) - support_ - room;
    for (Index i = 0; i < problem_->size() && length(vacated) < std::min(excess, length(newcomers)); ++i) {
      if (promise_[problem_->columns[i]] < infinity) vacated.push_back(i), place_[problem_->columns[i]] = -1;
    }
    problem_->admit(newcomers, vacated);
    for (Index i = 0; i < problem_->size(); ++i) place_[problem_->columns[i]] = i;
    std::fill(promise_.begin(), promise_.end(), -infinity);
    fresh_ = false;
  }

  /// A set that is nearly all in use shows a dense answer, which is reached sooner in long strides.
  Index spare_room() const {
    const bool crowded = strengths_.size() == 1 && 8 * support_ > 7 * problem_->size();
    return std::max(min_spare, crowded ? 3 * support_ : support_);
  }

  /// The few columns left would each time cost several passes over tall data to find and admit.
  bool is_nearly_all(Index size) const {
    const bool tall = !design_.sweeps && design_.features <= design_.rows;
    return tall && strengths_.size() == 1 && 10 * size > 9 * design_.features;
  }

  bool outgrows_gram(const Indices& wanted, bool all_free, Objective::Level level) const {
    constexpr Index min_limit = 256, sparse_limit = 512, ridged_limit = 192, min_by_passes = 1000;
    const Index support = all_free ? length(wanted) : support_;
    if (design_.sweeps) return support > sparse_limit;
    if (support > std::max(2 * design_.rows, min_limit)) return true;
    if (support <= ridged_limit) return false;
    // A ridge keeps the dual well conditioned. With a strong one, a few passes beat forming any Gram.
    const Index size = length(wanted);
    // Along a path the factor of a Gram is cheap to keep up, and the ridge will weaken.
    const bool single = strengths_.size() == 1;
    const bool past_rows = 2 * (single ? std::min(size, 3 * support) : support) > 3 * design_.rows;
    const bool by_passes = single && options_.method != Method::admm &&
                           size >= std::max(design_.rows / 2, min_by_passes) &&
                           size <= HeldColumns::max_packed(design_);
    if (!past_rows && !by_passes) return false;
    constexpr double some_ridge = 0.01, strong_ridge = 0.2;
    const auto is_weak = [&](Index j) {
      return objective_.penalty(j, level).ridge < (past_rows ? some_ridge : strong_ridge);
    };
    return 8 * std::count_if(wanted.begin(), wanted.end(), is_weak) < size;
  }

  void leave_gram() {
    outgrown_ = true;
    problem_ = design_.sweeps ? sweeping_subproblem(objective_) : dual_subproblem(objective_);
    std::fill(place_.begin(), place_.end(), -1);
  }

  const Objective& objective_;
  const Design& design_ = objective_.design;
  const Options& options_ = objective_.options;
  const Array<Strength>& strengths_;
  Vector* history_;
  const Progress& progress_;
  std::unique_ptr<Subproblem> problem_;
  Array<Point> points_;

  Indices place_;   // Of each column in the set, or -1.
  Vector promise_;  // Each column's largest gain since the set was last chosen.
  Sparse latest_;   // The answer at the furthest point so far.
  Index support_ = 0, last_solved_ = -1;
  bool fresh_ = false;  // Whether the subproblem holds a first answer at `last_solved_`, to go on from.
  bool outgrown_ = false;
};

}  // namespace

Array<Point> follow_path(const Objective& objective, const Array<Strength>& strengths, const Sparse& start,
                         Vector* history, const Progress& progress) {
  return PathFollower(objective, strengths, history, progress).run(start);
}

}  // namespace fastls
