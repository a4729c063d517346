/// A design that is factored once, and then solved for one y after another in O(np) each.
#pragma once

#include <atomic>

#include "fastls/solve/dual.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

class ExactGram;

/// Threads may share it.
class Factored {
 public:
  /// `design` has no targets, and its X and weights must outlive this. Throws BadValue.
  Factored(const Dataset& design, double l2);

  Index nobs() const { return census_.present; }

  /// Throws BadValue.
  Solution solve(const Table& y) const;

 private:
  void prepare_tall();
  void prepare_wide();
  bool suits_gram(const Packer& packer) const;
  /// Whether residuals that are found from the Gram would keep their digits.
  bool has_large_residuals(const Estimates& estimates, double target_norm) const;
  /// Makes the Gram once enough solves have gone without it.
  void miss_gram(const Packer& packer) const;
  /// Gives nothing if refinement does not converge.
  std::optional<Solution> solve_by_refining(const Dataset& data) const;

  Dataset design_;
  Census census_;
  Options options_;
  /// Null if X is wide, or such that `solve` would not refine its answer: each y then starts afresh.
  std::shared_ptr<const FactoredDesign> tall_;
  /// Takes the coefficients of the independent predictors to the shortest ones. Empty at full rank.
  Matrix shortener_;
  /// At least the norm of each predictor. Empty unless a Gram would save a solve its second pass.
  Vector bounds_;
  struct LateGram {
    std::shared_ptr<const ExactGram> gram;  // One thread writes it, and none reads it before it is ready.
    std::atomic<bool> ready{false};
    std::atomic<Index> misses{0};
  };
  std::unique_ptr<LateGram> late_ = std::make_unique<LateGram>();
  std::unique_ptr<DualFactors> wide_;
  std::optional<double> wide_condition_;
};

}  // namespace fastls
