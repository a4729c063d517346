/// What the user asks of one fit, beyond its data.
#pragma once

#include <cstdint>
#include <optional>

#include "fastls/core/matrix.hpp"
#include "fastls/inference/uncertainty.hpp"

namespace fastls {

/// Users cannot name those after `admm`: they only report what "auto" ran.
enum class Method : std::int8_t { automatic, cholesky, qr, svd, gd, admm, active_set, lsmr };

/// As Python spells them, in the enum's order.
inline constexpr const char* method_names[] = {"auto", "cholesky", "qr",         "svd",
                                               "gd",   "admm",     "active-set", "lsmr"};

/// Of gradient descent. What is not set is chosen automatically.
struct DescentOptions {
  std::optional<double> step, momentum;
  Index batch_size = 0;  // 0: all rows.
  std::uint64_t seed = 0;
};

struct Options {
  Method method = Method::automatic;
  double l1 = 0, l2 = 0;
  const double* penalty_factor = nullptr;  // One per column of X, or null for all ones.
  bool standardize = false;
  const double *lower = nullptr, *upper = nullptr;  // One per column of X, or both null.

  std::optional<double> rcond;
  bool with_singular_values = false;  // Takes no penalty. Without `rcond`, some solvers give none.
  // Each refinement pass leaves cond^2 * eps of a Gram's error, so past this the triangle is cheaper.
  double max_gram_condition = 1e6;
  bool keep_factorization = false;
  CovarianceRequest cov;

  double tol = 1e-10;
  Index max_iter = 10'000;
  const double* init = nullptr;  // One per column of X, for each target of each member of a stack.
  Index init_target_stride = 0, init_member_stride = 0;
  bool keep_history = true;
  bool sure_fits_only =
      false;  // A ridge path leaves out, with an optimality of NaN, what `solve` would do better.
  std::optional<double> rho;
  DescentOptions descent;

  bool is_iterative() const {
    return l1 > 0 || lower != nullptr || method == Method::gd || method == Method::admm;
  }
  const double* init_of(Index target) const { return init ? init + target * init_target_stride : nullptr; }
  /// For one of a stack or of groups, numbered in C order, and its targets from `first_target` on.
  Options for_member(Index member, Index first_target = 0) const {
    Options options = *this;
    if (init != nullptr) options.init = init_of(first_target) + member * init_member_stride;
    options.keep_history = false;
    return options;
  }
};

}  // namespace fastls
