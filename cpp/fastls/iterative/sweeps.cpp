/// The subproblem on many sparse columns, with no matrix of their products. Sweeps of coordinate
/// descent settle the support, and conjugate gradients on it do what would take sweeps longest. If both
/// crawl, Newton's method takes over.
#include "fastls/iterative/conjugate_gradients.hpp"
#include "fastls/iterative/face.hpp"
#include "fastls/iterative/subproblem.hpp"

namespace fastls {
namespace {

constexpr Index sweeps_per_round = 5;

/// Without a ridge, a support of less than twice the rows is still on its way down.
bool is_past_rows(const Subproblem& problem) {
  double count = 0;
  for (Index i = 0; i < problem.size(); ++i) {
    if (problem.u[i] != 0) count += problem.penalties[i].ridge > 0 ? 1 : 0.5;
  }
  return count > double(problem.objective.design.rows);
}

bool needs_dual(const Subproblem& problem) {
  return problem.size() > max_sparse_order ||
         (2 * problem.size() > 3 * problem.objective.design.rows && is_past_rows(problem));
}

class SweepingSubproblem final : public Subproblem {
 public:
  using Subproblem::Subproblem;

  void refresh() override { residual_ = refresh_from_rows(); }

  void approach(double goal, Tally& tally) override {
    for (Index round = 0; round < 4 && !tally.spent() && sweep(tally) > goal;) ++round;
  }

  void finish(double tol, bool exact, Tally& tally) override {
    const auto goal = [&] {
      if (!exact) return tol;
      return exact_goal(tol, squared_norm(residual_.data, residual_.rows), penalties, 1e-6, 16 * noise());
    };
    passes_ = passes_to_tol_ = 0, gave_up_ = false;
    double before = optimality(), best = before;
    for (Index stalls = 0, patience = 16; stalls < 4 && !tally.spent();) {
      double reached = sweep(tally);
      if (reached > goal() && reached > before / 8 && !tally.spent()) {
        // A step that no kink cut short shows that the support has settled, and is worth more effort.
        // So is a crawl, as along a null vector of the support, which only a long search finds.
        const bool crawling = std::abs(reached - before) < before / 16;
        patience = take_newton_step(patience) || crawling ? std::min<Index>(2 * patience, 1024)
                                                          : std::max<Index>(patience / 2, 16);
        tally.record(reached = optimality());
      }
      if (reached > tol) passes_to_tol_ = passes_;
      if (reached <= goal() || !(reached < infinity) || (gave_up_ = newton_pays())) return;
      stalls = reached < 0.9 * best || reached > 1e3 * noise() ? 0 : stalls + 1;
      best = std::min(best, before = reached);
    }
  }

  std::unique_ptr<Subproblem> successor() const override {
    if (!gave_up_) return nullptr;
    return needs_dual(*this) ? dual_subproblem(objective, true) : gram_subproblem(objective);
  }

  bool must_shrink() const override { return gave_up_ && may_shrink(); }

  void solve_shifted(double rho, double* x) override {
    const Vector found = solve(subset_of(columns), Vector(size(), rho), Vector(x, x + size()), 1e-12, 1000);
    std::copy(found.begin(), found.end(), x);
  }

 private:
  bool may_shrink() const { return size() > max_sparse_order && fits_shrunk() && !is_past_rows(*this); }

  /// Whether the passes so far have taken as long as Newton's method would. The dual needs several times as
  /// many factors as a Gram, but past the rows it does well with passes instead.
  bool newton_pays() const {
    constexpr Index wide_passes = 3000, tall_passes = 20000;
    const Design& design = objective.design;
    const bool shrinks = may_shrink(), dual = !shrinks && needs_dual(*this);
    if (dual && passes_ > wide_passes && is_past_rows(*this)) return true;
    const Index order = shrinks ? shrunk_order(support()) : dual ? design.rows : size();
    // Short of the rows it is slow without a factor, and serves only for digits that sweeps cannot find.
    if (dual && order > max_sparse_order) return passes_ > 2 * passes_to_tol_ + tall_passes;
    const double pass = design.entries * double(size()) / double(design.features) + double(design.rows);
    return double(passes_) * pass > square(order) * double(order) / (dual ? 4 : 24);
  }

  double sweep(Tally& tally) {
    passes_ += 2 * sweeps_per_round;
    for (Index i = 0; i < sweeps_per_round; ++i) {
      check_interrupt();
      objective.design.sweep(subset_of(columns), penalties.data(), u.data(), residual_.data);
    }
    refresh();
    const double reached = optimality();
    tally.record(reached);
    return reached;
  }

  Vector combination(Subset set, Vector coefficients) const {
    Vector result(objective.design.rows);
    if (set.count > 0) objective.design.add_combinations(set, as_column(coefficients), as_column(result));
    return result;
  }

  /// Solves (X'X + diag(ridges)) x = rest, until `rest` has shrunk by `reduction`.
  Vector solve(Subset set, const Vector& ridges, Vector rest, double reduction, Index max_steps) {
    const auto times = [&](Vector vector) {
      passes_ += 2;
      Vector fitted = combination(set, vector);
      objective.design.correlate(set, as_column(fitted), as_column(vector));
      return vector;
    };
    return conjugate_gradients(times, ridges, std::move(rest), reduction, max_steps).x;
  }

  /// Clips the step at kinks, and shortens it until the objective falls. Returns whether it was whole.
  bool take_newton_step(Index max_steps) {
    Indices places, set;
    Array<Segment> segments;
    Vector ridges, gradient;
    for (Index i = 0; i < size(); ++i) {
      if (penalties[i].at_kink(u[i])) continue;
      places.push_back(i), set.push_back(columns[i]), ridges.push_back(penalties[i].ridge);
      gradient.push_back(products[i] - ridges.back() * u[i] -
                         segments.emplace_back(penalties[i], u[i], 0).slope);
    }
    const Vector step = solve(subset_of(set), ridges, gradient, 1e-3, max_steps);
    Vector ends(step.size()), moves(step.size());
    // Along a null vector the step has no bound, and only its first kink shows how far to go.
    double first_kink = 1;
    for (Index j = 0; j < length(step); ++j) {
      const double room = segments[j].end(step[j]) - u[places[j]];
      if (step[j] != 0) first_kink = std::min(first_kink, room / step[j] * (1 + 1e-9));
    }
    for (const double share : {1.0, 0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8, 0x1p-10, 0x1p-12, first_kink}) {
      double fall = 0;
      for (Index j = 0; j < length(step); ++j) {
        ends[j] = std::clamp(u[places[j]] + share * step[j], segments[j].low, segments[j].high);
        moves[j] = ends[j] - u[places[j]];
        fall += moves[j] * (gradient[j] - ridges[j] * moves[j] / 2);
      }
      const Vector fitted = combination(subset_of(set), moves);
      if (!(fall > squared_norm(fitted.data(), length(fitted)) / 2)) continue;
      for (Index j = 0; j < length(step); ++j) u[places[j]] = ends[j];
      refresh();
      return share == 1;
    }
    return false;
  }

  Matrix residual_;
  Index passes_ = 0, passes_to_tol_ = 0;
  bool gave_up_ = false;
};

}  // namespace

std::unique_ptr<Subproblem> sweeping_subproblem(const Objective& objective) {
  return std::make_unique<SweepingSubproblem>(objective);
}

}  // namespace fastls
