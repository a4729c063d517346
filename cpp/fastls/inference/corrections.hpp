/// What sets the kinds of sandwich apart, as in statsmodels.
#pragma once

#include "fastls/core/lanes.hpp"
#include "fastls/inference/uncertainty.hpp"

namespace fastls {

/// `slack` is 1 - leverage.
FASTLS_INLINE Lanes adjust_for_leverage(CovarianceRequest::Kind kind, Lanes residual, Lanes slack) {
  if (kind == CovarianceRequest::hc2) return residual / square_root(slack);
  return kind == CovarianceRequest::hc3 ? residual / slack : residual;
}

/// The factor on the covariance.
inline Lanes correction(const CovarianceRequest& request, Lanes rows, Index rank, Lanes clusters) {
  const Lanes one = Lanes::all(1), freedom = rows - Lanes::all(double(rank));
  if (request.kind == CovarianceRequest::cluster) return clusters / (clusters - one) * (rows - one) / freedom;
  if (request.kind == CovarianceRequest::hac) return Lanes::all(1 / (double(request.lags) + 1));
  return request.kind == CovarianceRequest::hc1 ? rows / freedom : one;
}

}  // namespace fastls
