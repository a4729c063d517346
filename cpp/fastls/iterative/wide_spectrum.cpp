/// With K = X D^-1 X' = Q E Q', the residual is l2 (K + l2)^-1 y for every penalty. Columns that would
/// swamp K are kept out of it, and get coefficients of their own: those with no penalty, the ones, and
/// the few in far larger units than the rest. A few penalties each get a Cholesky factor instead, with
/// Q = L'^-1 and E + l2 = 1.
#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"
#include "fastls/iterative/subproblem.hpp"

namespace fastls {
namespace {

// A column is heavy if its term of K is this many times that of a typical one.
constexpr double max_light_weight = 1e4;
// Eigenvalues below this share of the largest are rounding.
constexpr double kernel_noise = 1e-13;
// The decomposition takes as long as some 30 inverted factors, but less memory than more of them.
constexpr Index max_inversions = 12;

struct Kernel {
  explicit Kernel(const Objective& objective) : weights(objective.design.features) {
    const Design& design = objective.design;
    Vector roots;
    for (Index j = 0; j < design.features; ++j) {
      if (objective.root_ridge(j) > 0) roots.push_back(objective.root_ridge(j));
    }
    const auto typical = roots.begin() + std::min(design.nobs, length(roots)) / 2;
    std::nth_element(roots.begin(), typical, roots.end());
    unit_root = roots.empty() ? 1 : *typical;
    for (Index j = 0; j < design.features; ++j) {
      if (design.norm[j] == 0) continue;
      const double ridge = square(objective.root_ridge(j) / unit_root);
      if (ridge * max_light_weight >= 1) {
        weights[j] = 1 / ridge;
      } else {
        heavy.push_back(j), heavy_ridges.push_back(ridge);
      }
    }
    matrix = Matrix::zeros(design.rows, design.rows);
    add_outer_products(matrix, design, design.all(), weights.data());
  }

  double unit_root;  // Penalties are measured in its square.
  Vector weights;    // Of each light column in the matrix.
  Indices heavy;
  Vector heavy_ridges;
  Matrix matrix;
};

class WideSpectrum final : public RidgeSpectrum {
 public:
  WideSpectrum(const Objective& objective, const Vector& l2) : design_(objective.design), kernel_(objective) {
    if (design_.intercept) kernel_.heavy.push_back(design_.ones()), kernel_.heavy_ridges.push_back(0);
    const Index heavy = length(kernel_.heavy);
    // Adding unpenalised columns to K changes no residual, and fills the null space that centring leaves.
    Vector fillers(heavy);
    for (Index h = 0; h < heavy; ++h) fillers[h] = kernel_.heavy_ridges[h] == 0;
    add_outer_products(kernel_.matrix, design_, subset_of(kernel_.heavy), fillers.data());
    mirror(kernel_.matrix);
    if (length(l2) > max_inversions || !invert_each(l2)) decompose();
    kernel_.matrix = {};

    Indices others = kernel_.heavy;
    for (Index t = 0; t < design_.targets; ++t) others.push_back(design_.features + t);
    const Matrix loaded(design_.rows, length(others));
    design_.load(subset_of(others), 0, loaded);
    for (Basis& basis : bases_) {
      basis.turned = Matrix::zeros(design_.rows, loaded.cols);
      add_dots(basis.turned, basis.vectors, loaded);
    }
  }

  Matrix coefficients(Index target, const Vector& l2) const override {
    Matrix duals = Matrix::zeros(design_.rows, length(l2)), found(design_.features, length(l2));
    Array<Vector> heavy;
    for (Index s = 0; s < length(l2); ++s)
      heavy.push_back(solve(system(l2[s]), target, duals.column_range(s, 1)));
    design_.correlate(design_.all(), duals, found);
    for (Index s = 0; s < length(l2); ++s) {
      for (Index j = 0; j < design_.features; ++j) found(j, s) *= kernel_.weights[j];
      for (Index h = 0; h < length(kernel_.heavy) - design_.intercept; ++h)
        found(kernel_.heavy[h], s) = heavy[s][h];
    }
    return found;
  }

  ErrorSums leave_one_out(const Vector& l2, View each) const override {
    const Index rows = design_.rows;
    ErrorSums sums{Matrix::zeros(length(l2), design_.targets), Matrix::zeros(length(l2), design_.targets)};
    const Matrix ones(rows, 1), squared(rows, rows);
    design_.load({design_.ones(), 1}, 0, ones);
    for (Index s = 0; s < length(l2); ++s) {
      System at = system(l2[s]);
      const View vectors = at.basis.vectors;
      for (Index j = 0; j < rows && (s == 0 || !inverted_.empty()); ++j) {
        for (Index i = 0; i < rows; ++i) squared(i, j) = square(vectors(i, j));
      }
      // An error is the dual over the diagonal of the matrix that gives the dual from y.
      const Matrix diagonal = Matrix::zeros(rows, 1), explained = Matrix::zeros(rows, at.lower.cols);
      add_product(diagonal, 1, squared, as_column(at.inverses));
      add_product(explained, 1, vectors, at.scaled);
      solve_lower_rows(at.lower, explained);
      for (Index h = 0; h < explained.cols; ++h) {
        for (Index i = 0; i < rows; ++i) diagonal.data[i] -= square(explained(i, h));
      }
      for (Index t = 0; t < design_.targets; ++t) {
        const Matrix dual = Matrix::zeros(rows, 1);
        solve(at, t, dual);
        for (Index i = 0; i < rows; ++i) {
          const double slack = diagonal.data[i] * ones.data[i], error = slack > 0 ? dual.data[i] / slack : 0;
          sums.squares(s, t) += square(error), sums.fourths(s, t) += square(square(error));
          if (each.cols > 0) each(i, s * design_.targets + t) = error;
        }
      }
    }
    return sums;
  }

 private:
  /// Q, and Q' times the heavy columns, then the targets.
  struct Basis {
    Matrix vectors, turned;
  };

  /// At one penalty: (E + l2)^-1, that times the heavy columns, and the factor of their system.
  struct System {
    const Basis& basis;
    Vector inverses;
    Matrix scaled, lower;
  };

  double shift_of(double l2) const { return std::min(l2 * kernel_.unit_root * kernel_.unit_root, 1e200); }

  /// Gives up unless Frobenius norms prove every system well conditioned.
  bool invert_each(const Vector& l2) {
    const Index rows = design_.rows;
    const auto squares = [rows](View matrix) {
      double sum = 0;
      for (Index j = 0; j < rows; ++j) sum += squared_norm(matrix.column(j), rows);
      return sum;
    };
    const double floor = least_curvature * std::sqrt(squares(kernel_.matrix));
    Array<Basis> bases;
    for (const double ridge : l2) {
      const Matrix lower = Matrix::copy_of(kernel_.matrix);
      Matrix inverse = Matrix::zeros(rows, rows);
      for (Index i = 0; i < rows; ++i) lower(i, i) += shift_of(ridge), inverse(i, i) = 1;
      if (cholesky(lower, Vector(rows, std::max(floor, 1e-200)).data()) > 0) return false;
      solve_lower_rows(lower, inverse);
      if (!(squares(inverse) * floor < 1)) return false;
      bases.push_back({std::move(inverse), {}});
    }
    bases_ = std::move(bases), inverted_ = l2;
    return true;
  }

  void decompose() {
    Svd factors = svd(kernel_.matrix);
    bases_.push_back({std::move(factors.u), {}}), values_ = std::move(factors.values);
    if (const double floor = least_curvature * values_[0]; values_.back() < floor)
      least_reliable = floor / kernel_.unit_root / kernel_.unit_root;
  }

  System system(double l2) const {
    check_interrupt();
    const Index heavy = length(kernel_.heavy);
    const Basis& basis = bases_[std::find(inverted_.begin(), inverted_.end(), l2) - inverted_.begin()];
    const View columns = basis.turned.column_range(0, heavy);
    System at{basis, Vector(design_.rows, 1.0), Matrix::copy_of(columns), Matrix::zeros(heavy, heavy)};
    for (Index i = 0; i < length(values_); ++i)
      at.inverses[i] = 1 / std::max({values_[i] + shift_of(l2), kernel_noise * values_[0], 1e-200});
    for (Index h = 0; h < heavy; ++h) {
      for (Index i = 0; i < design_.rows; ++i) at.scaled(i, h) *= at.inverses[i];
    }
    add_dots(at.lower, columns, at.scaled);
    Vector floors(heavy);
    for (Index h = 0; h < heavy; ++h) floors[h] = kernel_noise * (at.lower(h, h) += kernel_.heavy_ridges[h]);
    cholesky(at.lower, floors.data(), heavy);
    return at;
  }

  /// Adds the residual over the penalty to `dual`, and returns the heavy columns' coefficients.
  Vector solve(const System& at, Index target, View dual) const {
    const Index heavy = at.lower.cols;
    const View turned = at.basis.turned;
    Vector rest(turned.column(heavy + target), turned.column(heavy + target) + design_.rows), found(heavy);
    for (Index h = 0; h < heavy; ++h) found[h] = dot(at.scaled.column(h), rest.data(), design_.rows);
    const View row{found.data(), 1, heavy, 1};
    solve_lower_rows(at.lower, row);
    solve_lower_transposed_rows(at.lower, row);
    add_product(as_column(rest), -1, turned.column_range(0, heavy), as_column(found));
    for (Index i = 0; i < design_.rows; ++i) rest[i] *= at.inverses[i];
    add_product(dual, 1, at.basis.vectors, as_column(rest));
    return found;
  }

  const Design& design_;
  Kernel kernel_;
  Vector inverted_, values_;  // The penalties that each have a basis, or else E.
  Array<Basis> bases_;
};

}  // namespace

std::unique_ptr<RidgeSpectrum> wide_spectrum(const Objective& objective, const Vector& l2) {
  return std::make_unique<WideSpectrum>(objective, l2);
}

Span wide_span(const Objective& objective) {
  Kernel kernel(objective);
  mirror(kernel.matrix);
  const Vector values = singular_values(std::move(kernel.matrix));
  Span span{values[0], values[0]};
  for (const double value : values) {
    if (value > kernel_noise * values[0]) span.smallest = value;
  }
  for (const double ridge : kernel.heavy_ridges) span.largest += ridge > 0 ? 1 / ridge : 0;
  const auto in_user_units = [&](double value) { return value / kernel.unit_root / kernel.unit_root; };
  return {in_user_units(span.smallest), in_user_units(span.largest)};
}

}  // namespace fastls
