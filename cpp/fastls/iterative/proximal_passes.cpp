#include "fastls/iterative/proximal_passes.hpp"

#include "fastls/core/lanes.hpp"
#include "fastls/iterative/coarse_rows.hpp"

namespace fastls {
namespace {

// A step takes as long as this many of a Gram's flops for each entry of X, or the second number if X is in
// cache.
constexpr double step_flops = 6, cached_step_flops = 3.5, cached_entries = 3e6;
// Making the copy, and the exact checks, take as long as this many steps.
constexpr double fixed_steps = 30;
// The copy may take 512 MB, or what the Gram's squares would. X itself may be of bytes, or on disk.
constexpr double max_copied_entries = 0x1p28, entries_per_square = 8;
// The coarse copy serves until optimality has shrunk by this.
constexpr double coarse_accuracy = 3e-5;
// For exact_goal. A fit whose residual is under the last has only rounding to go by, and needs a factor.
constexpr double ridged_error = 1e-7, least_goal = 1e-15, least_squares = 1e-16;
// Long steps may raise the objective, by what is left of its earlier falls. This share is left after a step.
constexpr double memory = 0.85;
// The rate of progress shows after the first of these.
constexpr Index trial_steps = 8, usual_steps = 25;

// A support past the rows takes Newton steps on the dual, whose passes add up to this many steps.
constexpr double dual_steps = 100;
// On less data, those end at rounding in about the same time.
constexpr double min_entries = 5e4;

/// How many steps take as long as the Gram and the factor of a support.
double steps_per_gram(const Design& design, Index support) {
  const double order = double(std::min(support, design.rows));
  return square(order) * double(design.rows + support) /
         ((design.entries > cached_entries ? step_flops : cached_step_flops) * design.entries);
}

class ProximalSteps {
 public:
  ProximalSteps(const Objective& objective, Objective::Level level, const Sparse& start)
      : objective_(objective), rows_(objective.design), u_(objective.design.features) {
    for (Index j = 0; j < length(u_); ++j)
      penalties_.push_back(objective.design.norm[j] > 0 ? objective.penalty(j, level) : Penalty{0, 0, 0, 0});
    for (Index j = 0; j < length(u_); ++j) {
      const auto [threshold, ridge, lower, upper] = penalties_[j];
      terms_(j, 0) = threshold, terms_(j, 1) = ridge, terms_(j, 2) = lower, terms_(j, 3) = upper;
    }
    for (Index i = 0; i < length(start.support); ++i) u_[start.support[i]] = start.values[i];
  }

  const Array<Penalty>& penalties() const { return penalties_; }

  /// Goes on from exact `products`. Returns false if it gave up before they were used up.
  bool run(const double* products, double optimality, double goal, Index limit, Tally& tally) {
    const double enough = std::max(goal / 2, coarse_accuracy * optimality);
    products_.assign(products, products + length(u_));
    slack_ = 0, optimality_ = optimality;
    while (tally.count < limit) {
      const double reached = step();
      tally.record(reached);
      if (reached <= enough) return true;
      records_.push_back(records_.empty() ? reached : std::min(reached, records_.back()));
      if (is_too_slow(goal)) break;
    }
    return false;
  }

  Sparse coefficients() const {
    Sparse found;
    for (Index j = 0; j < length(u_); ++j) found.add(j, u_[j]);
    return found;
  }

 private:
  struct Outcome {
    double rise = 0, bend = 0, squares = 0, optimality = 0;
    Index support = 0;
  };

  /// Takes for the curvature that along the step before, as Barzilai and Borwein do. Returns the optimality.
  double step() {
    const Lanes curvature = Lanes::all(curvature_);
    for_each_vector(length(u_), [&](Index j, auto load, auto store) {
      const Lanes u = load(&u_[j]), pull = multiply_add(curvature, u, load(&products_[j])),
                  threshold = load(&terms_(j, 0));
      const Lanes free =
          (pull - smaller(larger(pull, -threshold), threshold)) / (curvature + load(&terms_(j, 1)));
      const Lanes end = smaller(larger(free, load(&terms_(j, 2))), load(&terms_(j, 3)));
      store(&ends_[j], end), store(&moves_[j], end - u);
    });
    Vector next = rows_.normal_product(moves_);
    const Outcome all = weigh(next);
    if (all.bend > 0) curvature_ = all.bend / all.squares;
    if (!(all.rise <= slack_)) return optimality_;
    slack_ = memory * (slack_ - all.rise), support_ = all.support;
    u_.swap(ends_), products_.swap(next);
    return optimality_ = all.optimality;
  }

  /// Turns `changes` of the products into the products at the step's end.
  Outcome weigh(Vector& changes) const {
    const Lanes zero = Lanes::zero(), half = Lanes::all(0.5);
    Lanes rise = zero, bend = zero, squares = zero, worst = zero, support = zero;
    for_each_vector(length(u_), [&](Index j, auto load, auto store) {
      const Lanes u = load(&u_[j]), end = load(&ends_[j]), move = end - u, change = load(&changes[j]);
      const Lanes threshold = load(&terms_(j, 0)), ridge = load(&terms_(j, 1)), before = load(&products_[j]);
      rise +=
          threshold * (magnitude(end) - magnitude(u)) + move * ((ridge * (end + u) + change) * half - before);
      bend += move * change, squares += move * move;
      store(&changes[j], before - change);
      // As Penalty::gain and Penalty::at_kink.
      const Lanes pull = before - change - ridge * end;
      const Lanes may_rise = end < load(&terms_(j, 3)), may_sink = load(&terms_(j, 2)) < end;
      worst = larger(worst, may_rise & (pull - Lanes::select(end < zero, -threshold, threshold)));
      worst = larger(worst, may_sink & (-pull - Lanes::select(zero < end, -threshold, threshold)));
      support += may_rise & may_sink & ((zero < magnitude(end)) | (threshold == zero)) & Lanes::all(1);
    });
    return {rise.sum(), bend.sum(), squares.sum(), worst.largest(), Index(support.sum())};
  }

  /// Goes by the rate of the later steps so far. Even slow steps pay for a while, as they narrow the support.
  bool is_too_slow(double goal) const {
    const Design& design = objective_.design;
    const Index count = length(records_), span = 3 * count / 4;
    const double budget = steps_per_gram(design, support_) + (support_ > design.rows ? dual_steps : 0);
    if (double(count) < std::max<double>(trial_steps, (2 * support_ > design.rows ? budget / 3 : 0)))
      return false;
    const double rate = std::log(records_[count - 1 - span] / records_.back()) / double(span);
    // The rate falls as steps go on, the more so the more they have needed.
    return !(std::log(records_.back() / goal) <
             rate * (budget - std::min(double(count), budget / 2) + trial_steps));
  }

  const Objective& objective_;
  const CoarseRows rows_;
  Array<Penalty> penalties_;
  Vector u_, products_, ends_ = u_, moves_ = u_;
  const Matrix terms_{length(u_), 4};  // The penalties' fields, for vectors to read.
  Index support_ = 0;
  Vector records_;  // The best optimality up to each step.
  double curvature_ = 1, slack_ = 0, optimality_ = 0;
};

}  // namespace

bool passes_pay(const Design& design, Index support, Index bound, Ridge ridge) {
  const bool strong_ridge = ridge != Ridge::weak;
  const Index largest = strong_ridge ? bound : std::min(bound, design.rows);
  if (design.entries >
      std::max(max_copied_entries, entries_per_square * square(std::min(bound, design.rows))))
    return false;
  // The nearer a support comes to the rows, the worse it is conditioned.
  const double steps = usual_steps * (strong_ridge ? 1 : 1 + 2 * double(largest) / double(design.rows));
  const double dual = ridge == Ridge::dominant && 2 * bound > 3 * design.rows && design.entries > min_entries
                          ? dual_steps
                          : 0;
  return steps + fixed_steps < steps_per_gram(design, largest) - steps_per_gram(design, support) + dual;
}

bool descend_by_passes(const Objective& objective, Objective::Level level, bool exact, Sparse& u,
                       Evaluation& checked, Tally& tally) {
  const Index limit = tally.count + (tally.limit - tally.count) / 2;
  ProximalSteps steps(objective, level, u);
  const auto goal = [&] {
    const double tol = objective.options.tol;
    return exact ? exact_goal(tol, checked.squares[0], steps.penalties(), ridged_error, least_goal) : tol;
  };
  for (double reached = objective.optimality(u, checked.products.data, level);;) {
    const bool arrived = steps.run(checked.products.data, reached, goal(), limit, tally);
    u = steps.coefficients();
    checked = objective.evaluate({&u});
    const double before = std::exchange(reached, objective.optimality(u, checked.products.data, level));
    tally.amend(reached);
    if (reached <= goal()) return !exact || checked.squares[0] > least_squares;
    // A round that was cut short by its goal need not have gained much.
    if (!arrived || !(reached < before / 2)) return false;
  }
}

}  // namespace fastls
