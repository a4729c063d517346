#include "fastls/iterative/admm.hpp"

namespace fastls {
namespace {

constexpr double over_relaxation = 1.6;
// Columns have norm 1, so one value suits most data. It changes only if the residuals are far apart.
constexpr double first_rho = 0.25, max_imbalance = 100;
constexpr Index polish_interval = 10, first_polish_steps = 8;
// From the point before on a path, or under a strong ridge, these find the few columns that enter or leave.
constexpr Index warm_iterations = 2;

/// A strong ridge suits a larger rho. Coarse steps keep a factor in use along a path.
double rho_for(const Subproblem& problem) {
  double rho = first_rho;
  const auto is_stronger = [&](const Penalty& penalty) { return penalty.ridge > 2 * rho; };
  while (rho < 4 &&
         2 * std::count_if(problem.penalties.begin(), problem.penalties.end(), is_stronger) > problem.size())
    rho *= 4;
  return rho;
}

class Admm {
 public:
  explicit Admm(Subproblem& problem)
      : problem_(problem),
        rho_(problem.objective.options.rho.value_or(rho_for(problem))),
        x_(problem.size()) {
    restart();
  }

  /// Takes as multipliers the nearest subgradients of the penalty, so that an optimum stays in place.
  void restart() {
    multipliers_ = problem_.products;
    for (Index i = 0; i < problem_.size(); ++i) {
      const Penalty& penalty = problem_.penalties[i];
      multipliers_[i] += std::max(penalty.sinking_gain(problem_.u[i], problem_.products[i]), 0.0) -
                         std::max(penalty.rising_gain(problem_.u[i], problem_.products[i]), 0.0);
    }
  }

  void iterate() {
    Vector& z = problem_.u;
    for (Index i = 0; i < problem_.size(); ++i) x_[i] = problem_.products[i] - multipliers_[i];
    problem_.solve_shifted(rho_, x_.data());
    primal_squares_ = dual_squares_ = 0;
    for (Index i = 0; i < problem_.size(); ++i) {
      const double relaxed = z[i] + over_relaxation * x_[i];
      const double next = problem_.penalties[i].minimiser(rho_ * relaxed + multipliers_[i], rho_);
      multipliers_[i] += rho_ * (relaxed - next);
      primal_squares_ += square(z[i] + x_[i] - next), dual_squares_ += square(rho_ * (next - z[i]));
      z[i] = next;
    }
    problem_.refresh();
  }

  void balance() {
    if (problem_.objective.options.rho) return;
    if (primal_squares_ > square(max_imbalance) * dual_squares_) rho_ = std::min(rho_ * 10, 1e4);
    if (dual_squares_ > square(max_imbalance) * primal_squares_) rho_ = std::max(rho_ / 10, 1e-6);
  }

 private:
  Subproblem& problem_;
  double rho_, primal_squares_ = 0, dual_squares_ = 0;
  Vector x_, multipliers_;
};

}  // namespace

void run_admm(Subproblem& problem, double goal, bool exact, bool rough, bool far, Tally& tally) {
  Admm admm(problem);
  Index allowed = first_polish_steps;
  const bool quick = !far || rho_for(problem) > first_rho;
  for (Index count = 1; !tally.spent(); ++count) {
    admm.iterate();
    const double reached = problem.optimality();
    tally.record(reached);
    if (reached > goal && count % polish_interval != 0 && !(quick && count == warm_iterations)) continue;
    if (rough || (reached <= goal && !exact)) return;

    const Vector iterate = problem.u, products = problem.products;
    Tally polishing{allowed};
    problem.finish(goal, exact, polishing);
    // Steps to spare mean that it reached the goal, or that rounding forbids it.
    if (!polishing.spent() || problem.optimality() <= goal) return tally.amend(problem.optimality());
    problem.u = iterate, problem.products = products;
    allowed = std::min(2 * allowed, tally.limit);
    admm.balance();
  }
}

}  // namespace fastls
