#include "fastls/iterative/proximal_passes.hpp"

#include "fastls/iterative/coarse_rows.hpp"

namespace fastls {
namespace {

// In flops of a Gram, for each entry of X: a coarse pass, and the copy with its exact checks.
constexpr double step_flops = 6, fixed_flops = 180;
// The coarse copy serves until optimality has shrunk by this.
constexpr double coarse_accuracy = 1e-5;
// Long steps may raise the objective, by what is left of its earlier falls. This share is left after a step.
constexpr double memory = 0.85;
// The rate of progress shows after the first of these.
constexpr Index trial_steps = 8, usual_steps = 25;

/// How many steps take as long as the Gram and the factor of a support.
double steps_per_gram(const Design& design, Index support) {
  return square(double(support)) * double(design.rows + support) / (step_flops * design.entries);
}

class ProximalSteps {
 public:
  ProximalSteps(const Objective& objective, Objective::Level level, const Sparse& start)
      : objective_(objective), rows_(objective.design), u_(objective.design.features) {
    for (Index j = 0; j < length(u_); ++j)
      penalties_.push_back(objective.design.norm[j] > 0 ? objective.penalty(j, level) : Penalty{0, 0, 0, 0});
    for (Index i = 0; i < length(start.support); ++i) u_[start.support[i]] = start.values[i];
  }

  /// Goes on from exact `products`. Returns false if it gave up before `goal`.
  bool run(const double* products, double goal, Tally& tally) {
    products_.assign(products, products + length(u_));
    slack_ = 0;
    while (!tally.spent()) {
      step();
      double reached = 0;
      Index support = 0;
      for (Index j = 0; j < length(u_); ++j)
        reached = worse(reached, penalties_[j].gain(u_[j], products_[j])),
        support += !penalties_[j].at_kink(u_[j]);
      tally.record(reached);
      if (reached <= goal) return true;
      records_.push_back(records_.empty() ? reached : std::min(reached, records_.back()));
      if (!(steps_left() < steps_per_gram(objective_.design, support) + trial_steps)) break;
    }
    return false;
  }

  Sparse coefficients() const {
    Sparse found;
    for (Index j = 0; j < length(u_); ++j) found.add(j, u_[j]);
    return found;
  }

 private:
  /// Takes for the curvature that along the step before, as Barzilai and Borwein do.
  void step() {
    Vector ends(u_.size()), moves(u_.size());
    for (Index j = 0; j < length(u_); ++j) {
      ends[j] = penalties_[j].minimiser(products_[j] + curvature_ * u_[j], curvature_);
      moves[j] = ends[j] - u_[j];
    }
    const Vector changes = rows_.normal_product(moves);
    double rise = 0, bend = 0, squares = 0;
    for (Index j = 0; j < length(u_); ++j) {
      const Penalty& penalty = penalties_[j];
      rise += penalty.threshold * (std::abs(ends[j]) - std::abs(u_[j])) +
              moves[j] * (penalty.ridge * (ends[j] + u_[j]) / 2 - products_[j]);
      bend += moves[j] * changes[j], squares += square(moves[j]);
    }
    if (bend > 0) curvature_ = bend / squares;
    if (!((rise += bend / 2) <= slack_)) return;
    slack_ = memory * (slack_ - rise);
    u_ = std::move(ends);
    for (Index j = 0; j < length(u_); ++j) products_[j] -= changes[j];
  }

  /// At the rate of the later steps so far.
  double steps_left() const {
    const Index count = length(records_), span = 3 * count / 4;
    if (count < trial_steps) return 0;
    const double rate = std::log(records_[count - 1 - span] / records_.back()) / double(span);
    return std::log(records_.back() / objective_.options.tol) / rate;
  }

  const Objective& objective_;
  const CoarseRows rows_;
  Array<Penalty> penalties_;
  Vector u_, products_;
  Vector records_;  // The best optimality up to each step.
  double curvature_ = 1, slack_ = 0;
};

}  // namespace

bool passes_pay(const Design& design, Index support, Index bound) {
  const double gram = steps_per_gram(design, std::min(bound, design.rows)) - steps_per_gram(design, support);
  return usual_steps + fixed_flops / step_flops < gram;
}

double descend_by_passes(const Objective& objective, Objective::Level level, Sparse& u, Evaluation& checked,
                         Tally& tally) {
  const double tol = objective.options.tol;
  ProximalSteps steps(objective, level, u);
  for (double reached = objective.optimality(u, checked.products.data, level);;) {
    const bool arrived =
        steps.run(checked.products.data, std::max(tol / 2, coarse_accuracy * reached), tally);
    u = steps.coefficients();
    checked = objective.evaluate({&u});
    const double before = std::exchange(reached, objective.optimality(u, checked.products.data, level));
    tally.amend(reached);
    if (!arrived || reached <= tol || !(reached < before / 100)) return reached;
  }
}

}  // namespace fastls
