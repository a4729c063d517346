#include "fastls/sparse/dual_lsmr.hpp"

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/coordinates.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/moments.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/sparse/fused_pass.hpp"
#include "fastls/sparse/ranges.hpp"
#include "fastls/sparse/recurrence.hpp"
#include "fastls/sparse/selection.hpp"
#include "fastls/sparse/survey.hpp"

namespace fastls {
namespace {

// The short vectors carry rounding in proportion to the square of this.
constexpr double max_condition = 1e4;

bool is_safe(double size) { return std::isfinite(size) && scale_for_size(size) == 1; }

/// The left sides diag(factors) X w + diag(slack) s, less their part along `factors` if b is free.
struct Equations {
  /// Without a penalty they keep their weights, which settle the conflict between repeated rows.
  Equations(const Array<Sums>& rows, const Vector& weights, double l2, bool free_intercept)
      : factors(rows.size()), slack_squares(rows.size()) {
    const Index n = length(rows);
    const double typical = fold_indices(n, 1, 0.0, [&](Index i) { return rows[i].squares / double(n); });
    const auto weigh = [&](Index i) {
      const double squares = l2 > 0                ? weights[i] * rows[i].squares + l2
                             : rows[i].squares > 0 ? rows[i].squares
                                                   : typical;
      factors[i] = std::sqrt(weights[i] / squares), slack_squares[i] = l2 / squares;
      return is_safe(std::sqrt(squares));
    };
    safe = fold_indices(n, 5, true, weigh, std::logical_and<>());
    intercept_share = free_intercept ? 1 / squared_norm(factors.data(), n) : 0;
  }

  /// Returns the norm of what is left.
  double eliminate_intercept(double* u) const {
    const Index n = length(factors);
    const auto product = [&](Index first, Index end) { return dot(u + first, &factors[first], end - first); };
    const double part = intercept_share > 0 ? intercept_share * fold_ranges(n, 0.2, product) : 0;
    return std::sqrt(fold_ranges(n, 0.2, [&](Index first, Index end) {
      if (part != 0) add_multiple(u + first, -part, &factors[first], end - first);
      return squared_norm(u + first, end - first);
    }));
  }

  Vector factors, slack_squares;
  double intercept_share;
  bool safe;
};

/// One target's vectors, named as in the paper. Those of the right side are short stand-ins.
class DualTrack : public Track {
 public:
  DualTrack(const Equations& equations, const double* y, double* w)
      : equations_(equations),
        n_(length(equations.factors)),
        w_(w),
        u_(n_),
        v_(n_),
        h_(n_),
        h_bar_(n_),
        z_(n_) {
    for (Index i = 0; i < n_; ++i) u_[i] = y[i] * equations.factors[i];
    start_step();
  }

  /// What the pass is to keep of the long v, which it holds without normalising it.
  double keep() const { return converged ? 0 : -beta * reciprocal_or_0(alpha); }

  /// Takes the squared norm of the long v, and X v.
  void finish_step(double squares, double* products, bool is_first) {
    alpha = std::sqrt(squares + slack_squares_);
    if (is_first) {
      recurrence = {alpha, beta};
    } else {
      update = recurrence.advance(alpha, beta);
      condition = std::max(condition, recurrence.matrix_norm * std::sqrt(h_squares_) / recurrence.rho);
      h_squares_ = 1 + square(update.from_h) * h_squares_;
    }
    for_ranges(n_, 0.8, [&](Index first, Index end) {
      const Lanes unit = Lanes::all(reciprocal_or_0(alpha)), size = Lanes::all(alpha);
      const StepInLanes step(update);
      const double *factors = &equations_.factors[first], *slack = &equations_.slack_squares[first],
                   *product = products + first;
      double *u = &u_[first], *v = &v_[first], *h = &h_[first], *h_bar = &h_bar_[first], *z = &z_[first];
      for_each_vector(end - first, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
        const Lanes image = multiply_add(load(product + i), load(factors + i), load(slack + i) * load(v + i));
        step.take(load(v + i) * unit, v + i, h + i, h_bar + i, z + i, load, store);
        store(u + i, multiply_subtract(image, unit, size * load(u + i)));
      });
    });
  }

  /// Normalises u, and gives the pass what X' is to multiply.
  void start_step() {
    beta = equations_.eliminate_intercept(u_.data());
    slack_squares_ = fold_ranges(n_, 0.5, [&](Index first, Index end) {
      const Lanes unit = Lanes::all(reciprocal_or_0(beta)), size = Lanes::all(beta);
      const double *factors = &equations_.factors[first], *slack = &equations_.slack_squares[first];
      double *u = &u_[first], *v = &v_[first], *w = w_ + first;
      Lanes squares = Lanes::zero();
      for_each_vector(end - first, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
        const Lanes next_u = load(u + i) * unit, next_v = subtract_product(size, load(v + i), next_u);
        squares = multiply_add(load(slack + i) * next_v, next_v, squares);
        store(w + i, next_u * load(factors + i)), store(u + i, next_u), store(v + i, next_v);
      });
      return squares.sum();
    });
  }

  void give_answer() {
    equations_.eliminate_intercept(z_.data());
    for (Index i = 0; i < n_; ++i) w_[i] = z_[i] * equations_.factors[i];
  }

 private:
  const Equations& equations_;
  const Index n_;
  double* const w_;
  Vector u_, v_, h_, h_bar_, z_;
  double h_squares_ = 1;      // Of the long h.
  double slack_squares_ = 0;  // Of the part of the long v that X has no column for.
};

/// Writes the coefficients of a bundle of targets, and X times those. Returns false if it gave up.
bool search(const GroupedLines& columns, const Equations& equations, const LsmrLimits& limits, View y,
            View coef, View fitted, Index* steps) {
  FusedPass pass(columns, {}, nullptr, y.cols);
  Array<DualTrack> tracks;
  for (Index t = 0; t < y.cols; ++t) tracks.emplace_back(equations, y.column(t), pass.w().column(t));
  const auto is_converged = [](const Track& track) { return track.converged; };
  for (Index step = 0; !std::all_of(tracks.begin(), tracks.end(), is_converged); ++step) {
    PerVector keep{};
    for (Index t = 0; t < y.cols; ++t) keep[t] = tracks[t].keep();
    const PerVector squares = pass.run(keep);
    pass.get_products(fitted);
    parallel_for(y.cols, 32.0 * y.rows * y.cols, [&](Index t) {
      DualTrack& track = tracks[t];
      if (track.converged) return;
      track.finish_step(squares[t], fitted.column(t), step == 0);
      track.judge(limits);
      track.converged ? track.give_answer() : track.start_step();
      steps[t] = step;
    });
    for (DualTrack& track : tracks) {
      if (!(track.condition <= max_condition && std::isfinite(track.alpha))) return false;
      if (!track.converged && (step >= limits.steps || track.forecast_failure(step, limits.steps)))
        return false;
    }
  }
  pass.run({});
  pass.get_u(coef), pass.get_products(fitted);
  return true;
}

/// The largest gradient, over its column's norm. Gives a constant column its exact coefficient of 0.
double worst_gradient(const GroupedLines& columns, const Selection& selection, const Vector& weights,
                      bool intercept, double l2, const double* weighted_residuals, double* coef) {
  Vector worst(columns.segments.count());
  columns.segments.for_each([&](Index segment, Index first, Index end) {
    double largest = 0;
    for (Index j = first; j < end; ++j) {
      const SparseColumn column = columns.x.line(j);
      double& coefficient = coef[columns.source(j)];
      double gradient = -l2 * coefficient, sum = 0, squares = 0;
      for (Index k = 0; k < column.count; ++k) {
        const double value = column.values[k], weighted = weights[column.rows[k]] * value;
        gradient += weighted_residuals[column.rows[k]] * value, sum += weighted, squares += weighted * value;
      }
      if (intercept) squares -= square(sum) / selection.total_weight;
      if (intercept && column.count >= selection.count) {
        const Spread spread = spread_of(column, selection);
        squares = square(spread.deviation / spread.scale) * selection.total_weight;
        if (spread.deviation == 0) coefficient = 0;
      }
      if (squares > 0 && square(gradient) > largest * squares) largest = square(gradient) / squares;
    }
    worst[segment] = largest;
  });
  return std::sqrt(*std::max_element(worst.begin(), worst.end()));
}

}  // namespace

std::optional<Solution> solve_by_dual_lsmr(Compressed all_columns, const Dataset& data, const Census& census,
                                           const Options& options, Index steps) {
  const Index n = all_columns.width, targets = data.y.cols;
  const Indices kept =
      indices_where(all_columns.lines, [&](Index j) { return all_columns.line(j).count > 0; });
  if (length(kept) <= n) return {};
  const std::unique_ptr<Index[]> starts(new Index[kept.size() + 1]);
  starts[0] = 0;
  for_each_index(length(kept), 0.5, [&](Index j) { starts[j + 1] = all_columns.starts[kept[j] + 1]; });
  const GroupedLines columns({length(kept), n, starts.get(), all_columns.positions, all_columns.values,
                              std::move(all_columns.storage)});

  // Stiff weights are left out, since they have no say if every row can be met.
  const bool stiff = census.weight_spread > stiff_weight_spread;
  Vector weights(n), present(n);
  for (Index i = 0; i < n; ++i) weights[i] = census.weight(data, i), present[i] = weights[i] > 0;
  const double l2 = options.l2 * census.weight_scale;
  const Equations equations(survey(columns.x, {}), stiff ? present : weights, l2, data.intercept);
  if (!equations.safe) return {};
  Moments moments = column_moments(data, census);
  Solution solution;
  for (Index t = 0; t < targets; ++t) {
    const double size = std::hypot(moments.deviation[t], data.intercept ? 0 : moments.mean[t]);
    if (!is_safe(size)) return {};
    solution.total_norm.push_back(size * std::sqrt(census.total_weight));
  }
  solution.intercept = data.intercept ? moments.mean : Vector(targets);
  solution.coef = Matrix(all_columns.lines, targets), solution.n_iter.resize(targets);
  for_ranges(all_columns.lines, 0.2 * double(targets),
             [&](Index first, Index end) { solution.coef.row_range(first, end - first).fill(0); });
  solution.method = Method::lsmr, solution.statuses.assign(targets, Status::ok);

  const auto norm_of_present = [&](const double* values) {
    return std::sqrt(
        fold_indices(n, 1, 0.0, [&](Index i) { return present[i] > 0 ? square(values[i]) : 0; }));
  };
  constexpr double max_unmet = 1e-11;
  const Selection selection(data, census);
  LsmrLimits limits{steps, true};
  limits.may_ease = !stiff;
  for (Index first = 0; first < targets; first += max_bundle) {
    const Index count = std::min(max_bundle, targets - first);
    const Matrix y(n, count), fitted(n, count), coef(length(kept), count);
    load_block(data.y.column_range(first, count), data.rows, y, nullptr, &solution.intercept[first]);
    if (!search(columns, equations, limits, y, coef, fitted, &solution.n_iter[first])) return {};
    for (Index t = 0; t < count; ++t) {
      double *residuals = y.column(t), *weighted = fitted.column(t);
      const double size = stiff ? norm_of_present(residuals) : 0;
      add_multiple(residuals, -1, fitted.column(t), n);
      const double rest = data.intercept ? dot(residuals, weights.data(), n) / census.total_weight : 0;
      for (Index i = 0; i < n; ++i) weighted[i] = weights[i] * (residuals[i] -= rest);
      if (stiff && !(std::isfinite(size) && norm_of_present(residuals) <= max_unmet * size)) return {};
      solution.intercept[first + t] += rest;
      solution.residual_norm.push_back(std::sqrt(dot(residuals, weighted, n)));
      solution.optimality.push_back(
          worst_gradient(columns, selection, weights, data.intercept, l2, weighted, coef.column(t)) *
          reciprocal_or_0(solution.total_norm[first + t]));
      if (!(solution.optimality.back() <= options.tol && std::isfinite(solution.residual_norm.back())))
        return {};
      for_each_index(coef.rows, 0.5, [&](Index j) { solution.coef(kept[j], first + t) = coef(j, t); });
    }
  }
  return solution;
}

}  // namespace fastls
