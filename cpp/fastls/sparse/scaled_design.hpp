/// The matrix on which LSMR works: diag(rows) (X - mean) diag(columns), with diag(damping) below it.
#pragma once

#include <Eigen/Core>

#include "fastls/core/interrupt.hpp"
#include "fastls/sparse/working_problem.hpp"

namespace fastls {

/// An entry of each of several vectors. Side by side, they share the reading of X.
template <int Width>
using Bundle = Eigen::Array<double, Width, 1>;

inline constexpr int max_bundle = 8;

/// Calls `body(width, first, count)` on groups that cover `total` vectors, with a compile-time width.
template <class Body>
void for_each_bundle(Index total, const Body& body) {
  for (Index first = 0; first < total; first += max_bundle) {
    const Index count = std::min<Index>(max_bundle, total - first);
    if (count == 1) {
      body(std::integral_constant<int, 1>{}, first, count);
    } else if (count == 2) {
      body(std::integral_constant<int, 2>{}, first, count);
    } else {
      body(std::integral_constant<int, max_bundle>{}, first, count);
    }
  }
}

/// Of one row of at most Width columns.
template <int Width>
Bundle<Width> bundle_of(View columns, Index row) {
  Bundle<Width> bundle = Bundle<Width>::Zero();
  for (Index t = 0; t < std::min<Index>(columns.cols, Width); ++t) bundle[t] = columns(row, t);
  return bundle;
}

struct ScaledDesign {
  const WorkingProblem& problem;
  Vector rows;     // Empty: all ones.
  Vector columns;  // A factor of 0 leaves its column out.
  Vector damping;  // Empty if there is none.

  const double* means() const { return problem.mean.data() + problem.feature_column(0); }

  /// The product with z, less `targets` if those are given. Ignores the damping.
  Matrix times(View z, View targets = {}) const;
};

/// Both products of a step of the bidiagonalisation, in one pass over X.
template <int Width>
class FusedPass {
 public:
  using Entry = Bundle<Width>;

  explicit FusedPass(const ScaledDesign& design)
      : design_(design), runs_(design.problem.x, design.problem.features()), parts_(runs_.count()) {}

  /// u <- diag(rows) (X w - offset) + keep u. Returns u'u.
  Entry run(const Entry* w, const Entry& offset, const Entry& keep, Entry* u) {
    check_interrupt();
    const Compressed& x = design_.problem.x;
    const double* factors = design_.rows.empty() ? nullptr : design_.rows.data();
    runs_.for_each([&](Index run, Index first, Index end) {
      Part& part = parts_[run];
      part.products.assign(x.width, Entry::Zero());
      Entry *products = part.products.data(), sum = Entry::Zero(), squares = sum;
      const Entry start = -offset, kept = keep;
      for (Index i = first; i < end; ++i) {
        const SparseColumn row = x.line(i);
        const double factor = factors != nullptr ? factors[i] : 1;
        const Entry value = line_product(row, w, start) * factor + kept * u[i], weighted = value * factor;
        u[i] = value;
        add_line(products, weighted, row);
        sum += weighted, squares += value * value;
      }
      part.sum = sum, part.squares = squares;
    });
    Entry squares = sum_ = Entry::Zero();
    for (const Part& part : parts_) sum_ += part.sum, squares += part.squares;
    return squares;
  }

  /// The products of u with the columns from `first` up to `end`, scaled by row but not by column.
  /// They are valid until the next pass, and may be asked for only once.
  const Entry* products(Index first, Index end) {
    Entry* total = parts_[0].products.data();
    for (Index run = 1; run < runs_.count(); ++run) {
      const Entry* part = parts_[run].products.data();
      for (Index j = first; j < end; ++j) total[j] += part[j];
    }
    const double* means = design_.means();
    for (Index j = first; j < end && design_.problem.coordinates.intercept; ++j) total[j] -= sum_ * means[j];
    return total;
  }

 private:
  struct Part {
    Array<Entry> products;
    Entry sum, squares;
  };
  const ScaledDesign& design_;
  const LineRuns runs_;
  Array<Part> parts_;
  Entry sum_;
};

/// How well coefficients fit, for each target.
struct Misfit {
  Vector squares;     // Of the residuals, without the penalty.
  Vector optimality;  // As in Solution.
};

/// `w` is not scaled by column. The design's rows must be the weights' roots, and `targets` have them too.
Misfit measure_misfit(const ScaledDesign& design, View w, View targets);

}  // namespace fastls
