#include "fastls/sparse/lsmr.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

/// The scalars of one target, named as in the paper.
struct Recurrence {
  struct Update {
    double from_h_bar = 0, to_z = 0, from_h = 0;
  };

  Recurrence(double alpha = 0, double beta = 0)
      : target_norm(beta),
        residual_norm(beta),
        matrix_norm(alpha),
        alpha_bar(alpha),
        zeta_bar(alpha * beta),
        beta_ddot(beta) {}

  Update advance(double alpha, double beta) {
    matrix_norm = std::max(matrix_norm, std::hypot(alpha, beta));
    const double last_rhos = rho * rho_bar, last_zeta = zeta, last_theta_tilde = theta_tilde;
    rho = std::hypot(alpha_bar, beta);
    const double c = alpha_bar / rho, s = beta / rho, theta = s * alpha, theta_bar = s_bar * rho;
    alpha_bar = c * alpha;
    rho_bar = std::hypot(c_bar * rho, theta);
    c_bar *= rho / rho_bar, s_bar = theta / rho_bar;
    zeta = c_bar * zeta_bar, zeta_bar *= -s_bar;

    const double rho_tilde = std::hypot(rho_dot, theta_bar), c_tilde = rho_dot / rho_tilde,
                 s_tilde = theta_bar / rho_tilde;
    beta_dot = c_tilde * c * beta_ddot - s_tilde * beta_dot, beta_ddot *= -s;
    theta_tilde = s_tilde * rho_bar, rho_dot = c_tilde * rho_bar;
    tau_tilde = (last_zeta - last_theta_tilde * tau_tilde) / rho_tilde;
    residual_norm = std::hypot(beta_dot - (zeta - theta_tilde * tau_tilde) / rho_dot, beta_ddot);
    return {theta_bar * rho / last_rhos, zeta / (rho * rho_bar), theta / rho};
  }

  /// The relative changes, in b and in B, that would each make the iterate exact.
  double target_error() const { return residual_norm / target_norm; }
  double matrix_error() const { return std::abs(zeta_bar) / (matrix_norm * residual_norm); }
  bool is_exact() const { return zeta_bar == 0 || residual_norm == 0; }

  double target_norm, residual_norm, matrix_norm;
  double alpha_bar, zeta_bar, zeta = 0, rho = 1, rho_bar = 1, c_bar = 1, s_bar = 0;
  double beta_ddot, beta_dot = 0, rho_dot = 1, tau_tilde = 0, theta_tilde = 0;
};

/// One target's search.
struct Track {
  Recurrence recurrence;
  Recurrence::Update update;
  double alpha = 0, beta = 0;
  double condition = 1, noise_share = 0;
  double excess = infinity, earlier_excess = infinity;  // The least error so far, over its tolerance.
  bool converged = false;

  void judge(const LsmrLimits& limits, bool damped) {
    // A well-conditioned problem is accurate sooner. But a small singular value can hide behind the
    // test on B, unless damping keeps them all large.
    constexpr double wanted_error = 1e-10;
    const double loosest = limits.full_rank ? 4e-11 : 1e-11;
    const double eased = limits.may_ease
                             ? std::max(limits.tolerance, std::min(loosest, wanted_error / square(condition)))
                             : limits.tolerance;
    excess =
        recurrence.is_exact() || recurrence.residual_norm <= limits.enough_residual
            ? 0
            : std::min({excess, recurrence.target_error() / eased,
                        recurrence.matrix_error() / (damped || limits.full_rank ? eased : limits.tolerance)});
    converged = excess <= 1;
  }

  /// Whether going on as since the last forecast, at half as many steps, would miss the limit by far.
  bool forecast_failure(Index step, Index limit) {
    constexpr Index first_forecast = 32;
    const double gain = std::log(std::exchange(earlier_excess, excess) / excess);
    return step >= first_forecast && std::log(excess) * double(step / 2) > 4 * gain * double(limit);
  }
};

double reciprocal(double norm) { return norm > 0 ? 1 / norm : 0; }

/// For a bundle of targets.
class Search {
 public:
  Search(const ScaledDesign& design, View targets, View z)
      : design_(design),
        p_(z.rows),
        count_(z.cols),
        pass_(design, count_, targets),
        z_(z),
        v_(Matrix::zeros(p_, count_)),
        h_(Matrix::zeros(p_, count_)),
        h_bar_(Matrix::zeros(p_, count_)),
        u_damped_(Matrix::zeros(length(design.damping), count_)),
        noise_(p_) {
    for (Index j = 0; j < p_; ++j)
      noise_[j] = design.problem.sizes[design.problem.feature_column(j)].noise * design.columns[j];
  }

  /// Fills in the result for the targets from `first` on.
  void run(const LsmrLimits& limits, LsmrResult& result, Index first) {
    constexpr double least_damping = 1e-4;
    const bool well_damped = is_damped() && design_.damping[0] > least_damping;
    PerVector keep;
    keep.fill(1);
    bidiagonalise(keep);
    for (Track& track : tracks_) track.recurrence = {track.alpha, track.beta};
    for (Index step = 0; result.dependent < 0; ++step) {
      for (Index t = 0; t < count_; ++t) keep[t] = -tracks_[t].alpha * reciprocal(tracks_[t].beta);
      update(keep);
      bool finished = true, hopeless = false;
      for (Index t = 0; t < count_; ++t) {
        Track& track = tracks_[t];
        if (track.converged) continue;
        track.judge(limits, well_damped);
        result.residual_norms[first + t] = track.recurrence.residual_norm;
        result.gradient_norms[first + t] = std::abs(track.recurrence.zeta_bar);
        result.steps[first + t] = step, result.converged[first + t] = track.converged;
        result.condition = std::max(result.condition, track.condition);
        finished &= track.converged;
        if ((step & (step - 1)) == 0) hopeless |= track.forecast_failure(step, limits.steps);
      }
      if (finished || step >= limits.steps || (hopeless && limits.hasty)) return;

      bidiagonalise(keep);
      for (Index t = 0; t < count_; ++t) {
        Track& track = tracks_[t];
        if (track.converged) continue;
        track.update = track.recurrence.advance(track.alpha, track.beta);
        // B takes h to a vector of norm rho.
        const double rho = track.recurrence.rho;
        track.condition =
            std::max(track.condition, track.recurrence.matrix_norm * std::sqrt(sums_[h_squares][t]) / rho);
        track.noise_share += sums_[noise_squares][t] / square(rho);
        if (limits.watch_noise && track.noise_share > 1) result.dependent = noisiest_column(t);
      }
    }
  }

 private:
  enum { offset, damped_squares, h_squares, noise_squares, v_squares, sum_count };
  using Sums = std::array<PerVector, sum_count>;

  bool is_damped() const { return u_damped_.rows > 0; }

  /// Totals what `body(first, buffer, sums)` adds for ranges of the columns, each as long as its buffer.
  template <class Body>
  Sums sum_over_columns(const Body& body) const {
    constexpr Index range = 512, task = 8 * range;
    Array<Sums> parts(ceil_div(p_, task));
    parallel_ranges(p_, task, 32.0 * count_ * p_, [&](Index start, Index size) {
      const Matrix buffer(range, count_);
      Sums sums{};
      for (Index first = start; first < start + size; first += range)
        body(first, buffer.row_range(0, std::min(range, start + size - first)), sums);
      parts[start / task] = sums;
    });
    Sums total{};
    for (const Sums& part : parts) {
      for (int i = 0; i < sum_count; ++i) add_multiple(total[i].data(), 1, part[i].data(), max_bundle);
    }
    return total;
  }

  /// u <- B v + keep u and v <- B'u / beta - beta v, of norms beta and alpha. Neither is normalised.
  void bidiagonalise(const PerVector& keep) {
    const PerVector squares = pass_.run(sums_[offset], keep);
    for (Index t = 0; t < count_; ++t) tracks_[t].beta = std::sqrt(squares[t] + sums_[damped_squares][t]);
    const Sums sums = sum_over_columns([&](Index first, View products, Sums& part) {
      pass_.get_products(first, products);
      const double *factors = design_.columns.data() + first,
                   *damping = is_damped() ? design_.damping.data() + first : nullptr;
      for (Index t = 0; t < count_; ++t) {
        if (tracks_[t].converged) continue;
        const Lanes beta = Lanes::all(tracks_[t].beta), unit = Lanes::all(reciprocal(tracks_[t].beta));
        double *v = &v_(first, t), *product = products.column(t),
               *below = damping ? &u_damped_(first, t) : nullptr;
        for_each_vector(products.rows, [&](Index j, auto load, auto store) FASTLS_INLINE_LAMBDA {
          Lanes sum = load(product + j) * load(factors + j);
          if (damping != nullptr) sum = multiply_add(load(below + j), load(damping + j), sum);
          store(v + j, multiply_subtract(sum, unit, beta * load(v + j)));
        });
        part[v_squares][t] += squared_norm(v, products.rows);
      }
    });
    for (Index t = 0; t < count_; ++t) tracks_[t].alpha = std::sqrt(sums[v_squares][t]);
  }

  /// Normalises v, takes the step, and does the part of the next product that needs no X.
  void update(const PerVector& keep) {
    sums_ = sum_over_columns([&](Index first, View buffer, Sums& part) {
      const double *factors = design_.columns.data() + first, *noise = noise_.data() + first;
      const double* damping = is_damped() ? design_.damping.data() + first : nullptr;
      for (Index t = 0; t < count_; ++t) {
        if (tracks_[t].converged) continue;
        const Recurrence::Update& step = tracks_[t].update;
        const Lanes unit = Lanes::all(reciprocal(tracks_[t].alpha)), kept = Lanes::all(keep[t]),
                    from_h_bar = Lanes::all(step.from_h_bar), to_z = Lanes::all(step.to_z),
                    from_h = Lanes::all(step.from_h);
        double *v = &v_(first, t), *h = &h_(first, t), *h_bar = &h_bar_(first, t), *z = &z_(first, t),
               *w = buffer.data;
        double* below = damping != nullptr ? &u_damped_(first, t) : nullptr;
        Lanes noises = Lanes::zero();
        for_each_vector(buffer.rows, [&](Index j, auto load, auto store) FASTLS_INLINE_LAMBDA {
          const Lanes next_v = load(v + j) * unit, next_h = subtract_product(from_h, load(h + j), next_v),
                      next_h_bar = subtract_product(from_h_bar, load(h_bar + j), load(h + j)),
                      blur = next_h * load(noise + j);
          store(v + j, next_v), store(h + j, next_h), store(h_bar + j, next_h_bar);
          store(z + j, multiply_add(to_z, next_h_bar, load(z + j)));
          store(w + j, next_v * load(factors + j));
          if (damping != nullptr)
            store(below + j, multiply_add(next_v, load(damping + j), kept * load(below + j)));
          noises = multiply_add(blur, blur, noises);
        });
        part[offset][t] += pass_.set_w(t, first, buffer.rows, w);
        part[h_squares][t] += squared_norm(h, buffer.rows), part[noise_squares][t] += noises.sum();
        if (damping != nullptr) part[damped_squares][t] += squared_norm(below, buffer.rows);
      }
    });
  }

  Index noisiest_column(Index t) const {
    Index noisiest = 0;
    for (Index j = 1; j < p_; ++j) {
      if (std::abs(h_(j, t)) * noise_[j] > std::abs(h_(noisiest, t)) * noise_[noisiest]) noisiest = j;
    }
    return noisiest;
  }

  const ScaledDesign& design_;
  const Index p_, count_;
  FusedPass pass_;
  const View z_;
  const Matrix v_, h_, h_bar_, u_damped_;
  Vector noise_;
  std::array<Track, max_bundle> tracks_;
  Sums sums_{};
};

}  // namespace

LsmrResult lsmr(const ScaledDesign& design, View targets, const LsmrLimits& limits) {
  LsmrResult result{Matrix::zeros(design.problem.features(), targets.cols), Indices(targets.cols),
                    Array<bool>(targets.cols), Vector(targets.cols), Vector(targets.cols)};
  for (Index first = 0; first < targets.cols && result.dependent < 0; first += max_bundle) {
    if (limits.hasty && std::count(result.converged.begin(), result.converged.end(), true) < first) break;
    const Index count = std::min(max_bundle, targets.cols - first);
    Search(design, targets.column_range(first, count), result.z.column_range(first, count))
        .run(limits, result, first);
  }
  return result;
}

}  // namespace fastls
