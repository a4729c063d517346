/// The scalars of LSMR, and when they say to stop.
#pragma once

#include <cmath>

#include "fastls/core/lanes.hpp"
#include "fastls/core/matrix.hpp"

namespace fastls {

struct LsmrLimits {
  Index steps;
  bool hasty;  // Give up as soon as the rate of progress shows that the steps will not do.
  /// The backward error to reach. The default stays just above the rounding in the products, which
  /// would make the iterates drift along a null vector.
  double tolerance = 1e-13;
  bool may_ease = false;       // Whether a residual that leaves some 10 digits is small enough.
  bool watch_noise = true;     // Needs the design's rows to be the weights' roots.
  double enough_residual = 0;  // A norm at which to stop anyway.
};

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

/// An update, to be applied to the vectors.
struct StepInLanes {
  explicit StepInLanes(const Recurrence::Update& update)
      : from_h_bar(Lanes::all(update.from_h_bar)),
        to_z(Lanes::all(update.to_z)),
        from_h(Lanes::all(update.from_h)) {}

  /// For a step of `for_each_vector`. Returns the next h.
  template <class Load, class Store>
  FASTLS_INLINE Lanes take(Lanes next_v, double* v, double* h, double* h_bar, double* z, Load load,
                           Store store) const {
    const Lanes next_h = subtract_product(from_h, load(h), next_v),
                next_h_bar = subtract_product(from_h_bar, load(h_bar), load(h));
    store(v, next_v), store(h, next_h), store(h_bar, next_h_bar),
        store(z, multiply_add(to_z, next_h_bar, load(z)));
    return next_h;
  }

  Lanes from_h_bar, to_z, from_h;
};

/// One target's search.
struct Track {
  Recurrence recurrence;
  Recurrence::Update update;
  double alpha = 0, beta = 0;
  double condition = 1, noise_share = 0;
  double magnification = 1;                             // Of relative errors, by the user's units.
  double excess = infinity, earlier_excess = infinity;  // The least error so far, over its tolerance.
  bool converged = false;

  /// No singular value that the search has missed may make B's condition more than `hidden_condition`.
  void judge(const LsmrLimits& limits, double hidden_condition = infinity) {
    // A well-conditioned problem is accurate sooner. The estimate of a larger condition falls short, the
    // more so the larger it is.
    constexpr double wanted_error = 1e-10;
    const double shortfall = std::max(1.0, condition / 2);
    const double target_tolerance =
        std::max(limits.tolerance, limits.may_ease ? wanted_error / std::max(shortfall * condition, 3.0) : 0);
    const double coefficient_error = recurrence.matrix_error() * recurrence.target_error() * magnification *
                                     std::max(square(shortfall * std::max(hidden_condition, condition)), 2.0);
    excess = recurrence.is_exact() || recurrence.residual_norm <= limits.enough_residual
                 ? 0
                 : std::min({excess, recurrence.target_error() / target_tolerance,
                             coefficient_error / wanted_error, recurrence.matrix_error() / limits.tolerance});
    converged = excess <= 1;
  }

  /// Whether going on as since the last forecast, at half as many steps, would miss the limit by far.
  bool forecast_failure(Index step, Index limit) {
    constexpr Index first_forecast = 32;
    if ((step & (step - 1)) != 0) return false;
    const double gain = std::log(std::exchange(earlier_excess, excess) / excess);
    return step >= first_forecast && std::log(excess) * double(step / 2) > 4 * gain * double(limit);
  }
};

}  // namespace fastls
