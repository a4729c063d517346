/// The subproblem in the n x n form. A proximal term gives every coefficient some curvature, and so makes
/// it a piecewise linear function of the residual. Newton's method finds the residual that agrees with
/// its coefficients. Everything is a change from the last answer, so rounding shrinks with the steps.
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/conjugate_gradients.hpp"
#include "fastls/iterative/held_columns.hpp"
#include "fastls/iterative/outer_system.hpp"
#include "fastls/iterative/subproblem.hpp"

namespace fastls {
namespace {

// The least curvature falls from step to step. Below the last value, the n x n system loses its identity.
constexpr double first_curvature = 0.03, last_curvature = 1e-9, curvature_ratio = 0.1;

// A ridge below the first does not bring a fit to its optimum by itself. Steps then go on, down to the second
// curvature: the support spans the heavy rows by then, and they need no identity.
constexpr double faint_ridge = 1e-7, faint_curvature = 1e-17;
// The coefficients have arrived once a step moves them by this share.
constexpr double settled_share = 1e-9;

// Factoring the n x n system anew takes as long as a pass over the columns for every so many rows.
constexpr Index rows_per_pass = 24;
// Conjugate gradients leave this share of a mismatch. They take half a dozen passes at the least.
constexpr double reduction = 0.02;
constexpr Index min_passes = 6;
// A step on sparse columns takes as long as this many flops for each entry, against a factor's rows^3.
constexpr double sparse_step_flops = 400;
constexpr Index max_sparse_steps = 8192;

class DualSubproblem final : public Subproblem {
 public:
  DualSubproblem(const Objective& of, bool until_rows)
      : Subproblem(of), held_(of.design, columns), system_(of.design, columns), until_rows_(until_rows) {}

  void admit(const Indices& newcomers, const Indices& vacated) override {
    if (newcomers.empty()) return;
    system_.vacate(vacated);
    Subproblem::admit(newcomers, vacated);
    held_.update(vacated);
  }

  void refresh() override {
    const Matrix target(rows(), 1);
    objective.design.load({objective.design.features + objective.target, 1}, 0, target);
    Vector residual(target.data, target.data + rows());
    add_multiple(residual.data(), -1, combination(u.data()).data(), rows());
    products = held_.correlations(residual), squares_ = squared_norm(residual.data(), rows());
  }

  void approach(double goal, Tally& tally) override { finish(goal, false, tally); }

  void finish(double tol, bool exact, Tally& tally) override {
    converge(tol, exact, tally);
    gave_up_ = false;
    if (!exact || shrinks_ || (tally.spent() && !(optimality() <= tol))) return;
    gave_up_ = !heed_faint_penalties(std::max(tol, 2 * optimality())) || !(optimality() <= tol);
    tally.amend(optimality());
  }

  /// Active sets are slow to cross many kinks, but ill-conditioned columns do not stop them.
  std::unique_ptr<Subproblem> successor() const override {
    return gave_up_ && size() <= max_sparse_order ? gram_subproblem(objective) : nullptr;
  }

  bool must_shrink() const override { return shrinks_; }

  void solve_shifted(double rho, double* x) override {
    // `x` is a step, so a rough one leaves the optimum where it is. A factor pays if many are to come.
    if (const Index budget = steps_per_factor() / 2; shifted_steps_ + min_passes / 2 <= budget) {
      const auto times = [&](const Vector& vector) { return held_.correlations(combination(vector.data())); };
      const Approximation found =
          conjugate_gradients(times, Vector(size(), rho), Vector(x, x + size()), reduction, budget);
      if (may_factor()) shifted_steps_ += found.steps;
      if (found.steps < budget || !may_factor()) return void(std::copy(found.x.begin(), found.x.end(), x));
    }
    Vector fitted = combination(x);
    system_.solve(Vector(size(), 1 / std::max(rho, last_curvature)), fitted);
    const Vector back = held_.correlations(fitted);
    for (Index i = 0; i < size(); ++i) x[i] = (x[i] - back[i] / rho) / rho;
  }

 private:
  /// How one coefficient answers a change in its column's product with the residual.
  struct Response {
    double start, softness, rising, sinking;

    double move(const Penalty& penalty, double change) const {
      const double up = (rising + change) * softness, down = (sinking + change) * softness;
      const double unbounded = up > -start ? up : down < -start ? down : -start;
      return std::min(std::max(unbounded, penalty.lower - start), penalty.upper - start);
    }
    double end(const Penalty& penalty, double move) const {
      return move == penalty.lower - start   ? penalty.lower
             : move == penalty.upper - start ? penalty.upper
                                             : penalty.clamp(start + move);
    }
  };

  Index rows() const { return objective.design.rows; }

  Vector combination(const double* coefficients) const {
    Sparse nonzero;
    for (Index i = 0; i < size(); ++i) nonzero.add(i, coefficients[i]);
    return held_.combination(std::move(nonzero));
  }

  void converge(double tol, bool exact, Tally& tally) {
    const auto goal = [&] { return exact ? exact_goal(tol, squares_, penalties, 1e-9, 16 * noise()) : tol; };
    double reached = optimality(), best = reached, least = first_curvature;
    if (!exact && reached <= tol) return;
    for (Index stalls = 0; stalls < 4 && !tally.spent();) {
      const Vector start = u;
      const bool settled = take_proximal_step(least, std::max(goal(), noise()) / 4, reached, tally);
      refresh();
      if (settled || optimality() <= reached || tally.spent()) {
        least = std::max(least * curvature_ratio, last_curvature);
      } else {
        // Half way, the dual gives coefficients that are far off. More curvature makes it smoother.
        u = start, refresh();
        least /= square(curvature_ratio), least_lone_ridge_ = 1;
      }
      tally.amend(reached = optimality());
      if (reached <= goal() || !(reached < infinity)) break;
      if ((shrinks_ = until_rows_ && 4 * support() <= 5 * rows() && fits_shrunk())) break;
      stalls = reached < 0.9 * best || reached > std::max(tol, 1e3 * noise()) ? 0 : stalls + 1;
      best = std::min(best, reached);
    }
  }

  double value() const {
    double total = squares_ / 2;
    for (Index i = 0; i < size(); ++i) total += penalties[i].value(u[i]);
    return total;
  }

  /// Beside heavy rows, or on its way to 0, a penalty can be too faint for optimality to show. It still
  /// chooses among the exact fits, and the objective shows that. Returns whether the coefficients came to
  /// rest.
  bool heed_faint_penalties(double tol) {
    double faintest = infinity;
    for (const Penalty& penalty : penalties) {
      if (penalty.threshold + penalty.ridge > 0 && penalty.ridge < faint_ridge)
        faintest = std::min(faintest, penalty.threshold + penalty.ridge);
    }
    if (faintest == infinity) return true;
    double least = last_curvature;
    constexpr Index max_steps = 1000, patience = 8;
    Tally steps{max_steps};
    for (Index failures = 0, idle = 0; failures < patience && !steps.spent();) {
      Vector start = u;
      const double before = value(), rounding = noise() * std::sqrt(squares_) + 1e-13 * before;
      const bool settled = take_proximal_step(least, 1e-9 * faintest, infinity, steps);
      refresh();
      const double fall = before - value();
      if (!(fall >= -rounding && optimality() <= tol)) {
        u = start, refresh();
        least *= 3, ++failures;
        continue;
      }
      add_multiple(start.data(), -1, u.data(), size());
      if (squared_norm(start.data(), size()) <= square(settled_share) * squared_norm(u.data(), size()))
        return true;
      if (!settled && fall <= settled_share * before) return true;
      if (fall <= rounding && ++idle == patience) return true;
      if (settled) least = std::max(least * curvature_ratio, faint_curvature);
    }
    return false;
  }

  /// How many steps of conjugate gradients take as long as a factor.
  Index steps_per_factor() const {
    const Design& design = objective.design;
    if (!design.sweeps) return held_.is_packed() ? rows() / rows_per_pass : 0;
    const double pass = design.entries * double(size()) / double(design.features) + double(rows());
    return may_factor() ? Index(square(rows()) * double(rows()) / (sparse_step_flops * pass))
                        : max_sparse_steps;
  }
  bool may_factor() const { return !objective.design.sweeps || rows() <= max_sparse_order; }

  /// Solves roughly, for as long as that is quicker than a factor.
  void solve_newton(const Vector& weights, Vector& vector) {
    const Index max_steps = steps_per_factor();
    if (needs_factor_ || max_steps < min_passes) return system_.solve(weights, vector);
    Approximation found = held_.solve_outer(weights, vector, reduction, max_steps);
    needs_factor_ = found.steps == max_steps && may_factor();
    vector = std::move(found.x);
  }

  /// The root of a rising function that is negative at 0, by false position from 1.
  template <class Slope>
  static double line_search(const Slope& slope) {
    const double initial = slope(0);
    double low = 0, high = 1, at_low = initial, at_high = slope(1), share = 1;
    for (int trial = 0; trial < 60 && at_high > -0.01 * initial; ++trial) {
      const double secant = at_low / (at_low - at_high);
      share = low + (high - low) * std::clamp(secant, 0.1, 0.9);
      const double found = slope(share);
      if (std::abs(found) <= -0.01 * initial) break;
      found < 0 ? (low = share, at_low = found) : (high = share, at_high = found);
    }
    return share;
  }

  /// Returns false if it gave up.
  bool take_proximal_step(double least_curvature, double goal, double reached, Tally& tally) {
    Array<Response> responses(size());
    for (Index i = 0; i < size(); ++i) {
      const Penalty& penalty = penalties[i];
      const double pull = products[i] - penalty.ridge * u[i];
      // A ridge that is not far below the least curvature does better alone, in a single proximal step.
      const double curvature =
          penalty.ridge > least_lone_ridge_ * least_curvature ? penalty.ridge : least_curvature;
      responses[i] = {u[i], 1 / curvature, pull - penalty.threshold, pull + penalty.threshold};
    }
    Vector shift(rows()), changes(size()), weights(size());
    constexpr Index max_steps = 50;
    for (Index steps = 0;; ++steps) {
      Sparse moves;
      double held_back = 0;
      for (Index i = 0; i < size(); ++i) {
        const double move = responses[i].move(penalties[i], changes[i]);
        u[i] = responses[i].end(penalties[i], move);
        weights[i] = penalties[i].at_kink(u[i]) ? 0 : responses[i].softness;
        moves.add(i, move);
        held_back = std::max(held_back, std::abs(move) * (1 / responses[i].softness - penalties[i].ridge));
      }
      const double rounding =
          64 * epsilon * std::sqrt(squared_norm(moves.values.data(), length(moves.values)));
      Vector direction = held_.combination(std::move(moves));
      add_multiple(direction.data(), 1, shift.data(), rows());
      // The mismatch bounds every column's violation, beside what the proximal term holds back.
      const double mismatch = std::sqrt(squared_norm(direction.data(), rows()));
      if (steps > 0) tally.record(mismatch + held_back);
      if (steps > 0 && !(mismatch > std::max({goal, rounding, 0.1 * std::min(held_back, reached)})))
        return true;
      if (steps == max_steps || tally.spent()) return false;
      solve_newton(weights, direction);
      multiply(direction.data(), -1, rows());
      const Vector along = held_.correlations(direction);
      const double offset = dot(direction.data(), shift.data(), rows()),
                   squares = squared_norm(direction.data(), rows());
      const double share = line_search([&](double at) {
        double slope = offset + at * squares;
        for (Index i = 0; i < size(); ++i)
          slope += along[i] * responses[i].move(penalties[i], changes[i] + at * along[i]);
        return slope;
      });
      add_multiple(shift.data(), share, direction.data(), rows());
      add_multiple(changes.data(), share, along.data(), size());
    }
  }

  HeldColumns held_;
  OuterSystem system_;
  const bool until_rows_;
  bool shrinks_ = false, needs_factor_ = false, gave_up_ = false;
  Index shifted_steps_ = 0;
  double least_lone_ridge_ = 1e-3, squares_ = 1;
};

}  // namespace

std::unique_ptr<Subproblem> dual_subproblem(const Objective& objective, bool until_rows) {
  return std::make_unique<DualSubproblem>(objective, until_rows);
}

}  // namespace fastls
