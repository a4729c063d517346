#include "fastls/sparse/lsmr.hpp"

#include <cmath>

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

  /// The smaller of the relative changes, in b or in B, that would make the iterate exact.
  double backward_error() const {
    if (zeta_bar == 0 || residual_norm == 0) return 0;
    return std::min(residual_norm / target_norm, std::abs(zeta_bar) / (matrix_norm * residual_norm));
  }

  double target_norm, residual_norm, matrix_norm;
  double alpha_bar, zeta_bar, zeta = 0, rho = 1, rho_bar = 1, c_bar = 1, s_bar = 0;
  double beta_ddot, beta_dot = 0, rho_dot = 1, tau_tilde = 0, theta_tilde = 0;
};

/// Whether the error, going on as it has since half as many steps, would miss the limits by far.
bool is_hopeless(double error, double earlier_error, Index step, const LsmrLimits& limits) {
  const double gain_per_step = std::log(earlier_error / error) / double(step / 2);
  return std::log(error / limits.tolerance) > 4 * gain_per_step * double(limits.steps);
}

template <int Width>
class Search {
  using Entry = Bundle<Width>;

 public:
  Search(const ScaledDesign& design, View targets)
      : design_(design),
        p_(design.problem.features()),
        count_(std::min<Index>(targets.cols, Width)),
        pass_(design),
        u_(targets.rows),
        u_damped_(design.damping.size(), zero()),
        w_(p_, zero()),
        v_(w_),
        h_(w_),
        h_bar_(w_),
        z_(w_),
        noise_(p_) {
    for (Index i = 0; i < targets.rows; ++i) u_[i] = bundle_of<Width>(targets, i);
    for (Index j = 0; j < p_; ++j)
      noise_[j] = design.problem.sizes[design.problem.feature_column(j)].noise * design.columns[j];
  }

  /// Fills in the result from column `first` on.
  void run(const LsmrLimits& limits, LsmrResult& result, Index first) {
    Recurrence states[Width];
    double least_error[Width], earlier_error[Width], noise_share[Width] = {};
    bidiagonalise(Entry::Ones());
    for (Index t = 0; t < count_; ++t)
      states[t] = {alpha_[t], beta_[t]}, least_error[t] = earlier_error[t] = 1;
    Entry from_h_bar = zero(), to_z = zero(), from_h = zero();
    for (Index step = 0;; ++step) {
      update(from_h_bar, to_z, from_h);
      constexpr Index first_forecast = 32;
      const bool milestone = (step & (step - 1)) == 0;
      bool finished = true, hopeless = false;
      for (Index t = 0; t < count_; ++t) {
        if (result.converged[first + t]) continue;
        const double error = least_error[t] = std::min(least_error[t], states[t].backward_error());
        result.steps[first + t] = step;
        finished &= result.converged[first + t] = error <= limits.tolerance;
        if (!milestone) continue;
        hopeless |= step >= first_forecast && is_hopeless(error, earlier_error[t], step, limits);
        earlier_error[t] = error;
      }
      if (finished || step >= limits.steps || (hopeless && limits.hasty)) break;

      bidiagonalise(-alpha_ * reciprocal(beta_));
      for (Index t = 0; t < count_; ++t) {
        const Recurrence::Update next =
            result.converged[first + t] ? Recurrence::Update{} : states[t].advance(alpha_[t], beta_[t]);
        from_h_bar[t] = next.from_h_bar, to_z[t] = next.to_z, from_h[t] = next.from_h;
        if (result.converged[first + t]) continue;
        // B takes h to a vector of norm rho.
        result.condition =
            std::max(result.condition, states[t].matrix_norm * std::sqrt(sums_.h[t]) / states[t].rho);
        noise_share[t] += sums_.noise[t] / square(states[t].rho);
        if (limits.watch_noise && noise_share[t] > 1) result.dependent = noisiest_column(t);
      }
      if (result.dependent >= 0) break;
    }
    for (Index t = 0; t < count_; ++t) {
      for (Index j = 0; j < p_; ++j) result.z(j, first + t) = z_[j][t];
    }
  }

 private:
  struct Sums {
    Entry v = zero(), offset = zero(), u_damped = zero(), h = zero(), noise = zero();
  };

  static Entry zero() { return Entry::Zero(); }
  static Entry reciprocal(const Entry& norm) {
    return norm.unaryExpr([](double x) { return x > 0 ? 1 / x : 0; });
  }

  /// Sets `sums_` to the total of what `body(first, end)` returns for ranges of the columns.
  template <class Body>
  void sum_over_columns(const Body& body) {
    constexpr Index step = 4096 / Width;
    Array<Sums> parts(ceil_div(p_, step));
    parallel_ranges(p_, step, 64.0 * Width * p_,
                    [&](Index first, Index count) { parts[first / step] = body(first, first + count); });
    sums_ = {};
    for (const Sums& part : parts) {
      sums_.v += part.v, sums_.offset += part.offset, sums_.u_damped += part.u_damped;
      sums_.h += part.h, sums_.noise += part.noise;
    }
  }

  /// u <- B v + keep u and v <- B'u / beta - beta v, of norms beta and alpha. Neither is normalised.
  void bidiagonalise(const Entry& keep) {
    const Sums before = sums_;
    beta_ = (pass_.run(w_.data(), before.offset, keep, u_.data()) + before.u_damped).sqrt();
    const Entry beta = beta_, unit = reciprocal(beta_);
    sum_over_columns([&](Index first, Index end) {
      Sums sums;
      const Entry* products = pass_.products(first, end);
      const bool damped = !u_damped_.empty();
      for (Index j = first; j < end; ++j) {
        Entry product = products[j] * design_.columns[j];
        if (damped) product += u_damped_[j] * design_.damping[j];
        v_[j] = product * unit - beta * v_[j];
        sums.v += v_[j].square();
      }
      return sums;
    });
    alpha_ = sums_.v.sqrt();
    sums_ = before;
  }

  /// Normalises v, takes the step, and does the part of the next product that needs no X.
  void update(const Entry from_h_bar, const Entry to_z, const Entry from_h) {
    const Entry unit = reciprocal(alpha_), keep = -alpha_ * reciprocal(beta_);
    sum_over_columns([&](Index first, Index end) {
      Sums sums;
      const double* means = design_.means();
      const bool damped = !u_damped_.empty();
      for (Index j = first; j < end; ++j) {
        const Entry v = v_[j] * unit, w = v * design_.columns[j];
        const Entry h_bar = h_[j] - from_h_bar * h_bar_[j], h = v - from_h * h_[j];
        v_[j] = v, w_[j] = w, h_bar_[j] = h_bar, h_[j] = h, z_[j] += to_z * h_bar;
        sums.offset += w * means[j], sums.h += h.square(), sums.noise += (h * noise_[j]).square();
        if (!damped) continue;
        u_damped_[j] = v * design_.damping[j] + keep * u_damped_[j];
        sums.u_damped += u_damped_[j].square();
      }
      return sums;
    });
  }

  Index noisiest_column(Index t) const {
    Index noisiest = 0;
    for (Index j = 1; j < p_; ++j) {
      if (std::abs(h_[j][t]) * noise_[j] > std::abs(h_[noisiest][t]) * noise_[noisiest]) noisiest = j;
    }
    return noisiest;
  }

  const ScaledDesign& design_;
  const Index p_, count_;
  FusedPass<Width> pass_;
  Array<Entry> u_, u_damped_;
  Array<Entry> w_, v_, h_, h_bar_, z_;  // w is v times the columns' factors.
  Vector noise_;
  Entry alpha_, beta_;
  Sums sums_;
};

}  // namespace

LsmrResult lsmr(const ScaledDesign& design, View targets, const LsmrLimits& limits) {
  LsmrResult result{Matrix::zeros(design.problem.features(), targets.cols), Indices(targets.cols),
                    Array<bool>(targets.cols)};
  for_each_bundle(targets.cols, [&](auto width, Index first, Index count) {
    const bool given_up =
        limits.hasty && std::count(result.converged.begin(), result.converged.end(), true) < first;
    if (given_up || result.dependent >= 0) return;
    Search<width>(design, targets.column_range(first, count)).run(limits, result, first);
  });
  return result;
}

}  // namespace fastls
