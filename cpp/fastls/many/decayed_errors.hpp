/// Standard errors under a halflife. The decay d forgets rows, and does not make them noisier: only the
/// user's weights w are precisions. With A = X' w d X and B = X' w d^2 X,
///
///     cov = sigma^2 A^-1 B A^-1,    sigma^2 = rss / (sum(d) - trace(A^-1 B)).
///
/// Without decay these are the classical ones.
#pragma once

#include "fastls/many/rolling_plan.hpp"

namespace fastls {

/// Replaces the finished fits' errors and roots, which take all of w d for precisions, in one more pass.
void correct_for_decay(const RollingPlan& plan, Fits& fits);

}  // namespace fastls
