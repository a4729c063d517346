/// What the user asks of one fit, beyond its data.
#pragma once

#include <cstdint>
#include <optional>

#include "fastls/core/matrix.hpp"

namespace fastls {

enum class Method : std::int8_t { automatic, cholesky, qr, svd };

/// As Python spells them, in the enum's order.
inline constexpr const char* method_names[] = {"auto", "cholesky", "qr", "svd"};

struct Options {
  Method method = Method::automatic;
  double l2 = 0;
  const double* penalty_factor = nullptr;  // One per column of X, or null for all ones.
  bool standardize = false;
  std::optional<double> rcond;
  bool with_singular_values = false;  // Needs `rcond`, and neither a penalty nor an intercept.
  // Each refinement pass leaves cond^2 * eps of a Gram's error, so past this the triangle is cheaper.
  double max_gram_condition = 1e6;
  bool keep_factorization = false;
};

}  // namespace fastls
