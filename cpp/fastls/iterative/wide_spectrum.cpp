/// With K = X D^-1 X' = Q E Q', the residual is l2 (K + l2)^-1 y for every penalty. Columns that would
/// swamp K are kept out of it, and get coefficients of their own: those with no penalty, the ones, and
/// the few in far larger units than the rest. A few penalties each get a Cholesky factor instead, with
/// Q = L'^-1 and E + l2 = 1.
#include <atomic>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/eigensystem.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"

namespace fastls {
namespace {

// A column is heavy if its term of K is this many times that of a typical one.
constexpr double max_light_weight = 1e4;
// Eigenvalues below this share of the largest are rounding.
constexpr double kernel_noise = 1e-13;
// A row is fitted anew only if the heavy columns leave less than this share of it, which few rows can do.
constexpr double max_doubt = 1e-4;
// The decomposition takes as long as this many inverted factors.
constexpr Index max_inversions = 7;

struct Kernel {
  explicit Kernel(const Objective& objective) : weights(objective.design.features) {
    const Design& design = objective.design;
    Vector roots;
    roots.reserve(design.features);
    for (Index j = 0; j < design.features; ++j) {
      if (objective.root_ridge(j) > 0) roots.push_back(objective.root_ridge(j));
    }
    const auto typical = roots.begin() + std::min(design.nobs, length(roots)) / 2;
    if (!roots.empty()) std::partial_sort(roots.begin(), typical + 1, roots.end());
    unit_root = roots.empty() ? 1 : *typical;
    for (Index j = 0; j < design.features; ++j) {
      if (design.norm[j] == 0) continue;
      weights[j] = square(unit_root / objective.root_ridge(j));
      if (weights[j] > max_light_weight)
        heavy.push_back(j), heavy_ridges.push_back(1 / std::exchange(weights[j], 0));
    }
    matrix = Matrix::zeros(design.rows, design.rows);
    design.add_outer_products(design.all(), weights.data(), matrix);
  }

  double unit_root;  // Penalties are measured in its square.
  Vector weights;    // Of each light column in the matrix.
  Indices heavy;
  Vector heavy_ridges;
  Matrix matrix;
};

/// On all threads. With `squared`, of the squares of the vectors' entries.
Matrix product(View vectors, View right, bool squared = false) {
  Matrix out = Matrix::zeros(vectors.rows, right.cols);
  parallel_ranges(out.rows, 32, square(out.rows) * (2 * out.cols + 16), [&](Index first, Index count) {
    const Matrix copy(count, squared ? vectors.cols : 0);
    const View strip = vectors.row_range(first, count);
    for (Index j = 0; j < copy.cols; ++j) {
      for (Index i = 0; i < count; ++i) copy(i, j) = square(strip(i, j));
    }
    add_product(out.row_range(first, count), 1, squared ? View(copy) : strip, right);
  });
  return out;
}

class WideSpectrum final : public RidgeSpectrum {
 public:
  WideSpectrum(const Objective& objective, const Vector& l2, bool for_errors)
      : design_(objective.design), kernel_(objective), ones_(design_.rows, 1) {
    design_.load({design_.ones(), 1}, 0, ones_);
    if (design_.intercept) kernel_.heavy.push_back(design_.ones()), kernel_.heavy_ridges.push_back(0);
    const Index heavy = length(kernel_.heavy);
    // A heavy column leaves a typical one's weight in K, where the light ones may leave a null space, as
    // centring does. Without a penalty, that changes no residual.
    design_.add_outer_products(subset_of(kernel_.heavy), Vector(heavy, 1.0).data(), kernel_.matrix);
    for (double& ridge : kernel_.heavy_ridges) ridge /= 1 - ridge;
    // Nor does anything on the diagonal of a row that is absent.
    for (Index i = 0; i < design_.rows; ++i) kernel_.matrix(i, i) += ones_.data[i] == 0;
    mirror(kernel_.matrix);
    if (length(l2) > max_inversions || !invert_each(l2)) decompose();
    const bool by_root = for_errors && !values_.empty() &&
                         values_.back() + shift_of(l2.back()) < least_difference * values_[0];
    if (by_root) decompose_root();
    kernel_.matrix = {};

    Indices others = kernel_.heavy;
    for (Index t = 0; t < design_.targets; ++t) others.push_back(design_.features + t);
    const Matrix loaded(design_.rows, length(others));
    design_.load(subset_of(others), 0, loaded);
    for (Basis& basis : bases_) {
      basis.turned = Matrix::zeros(design_.rows, loaded.cols);
      add_dots_in_parallel(basis.turned, basis.vectors, loaded);
    }
    // The heavy columns are part of K, so they have only rounding in the null space of its root.
    if (by_root) bases_[0].turned.block(rank_, 0, design_.rows - rank_, heavy).fill(0);
  }

  Matrix coefficients(const Array<RidgeFit>& fits) const override {
    const Index rows = design_.rows, count = length(fits), heavy = length(kernel_.heavy);
    const Matrix duals(rows, count), of_heavy(count, heavy);
    for (Index first = 0, last = 0, turned_back = 0; first < count; first = last) {
      const System at = system(fits[first].l2);
      for (; last < count && fits[last].l2 == fits[first].l2; ++last)
        std::copy_n(at.basis.turned.column(heavy + fits[last].target), rows, duals.column(last));
      of_heavy.row_range(first, last - first).assign(solve(at, duals.column_range(first, last - first)));
      if (inverted_.empty() && last < count) continue;
      const View part = duals.column_range(turned_back, last - turned_back);
      part.assign(product(at.basis.vectors, part)), turned_back = last;
    }
    Matrix found(design_.features, count);
    design_.correlate(design_.all(), duals, found);
    for (Index c = 0; c < count; ++c) {
      for (Index j = 0; j < design_.features; ++j) found(j, c) *= kernel_.weights[j];
      for (Index h = 0; h < heavy - design_.intercept; ++h)
        found(kernel_.heavy[h], c) = of_heavy(c, h) * (1 + kernel_.heavy_ridges[h]);
    }
    return found;
  }

  double curvature(double l2) const override {
    const System at = system(l2);
    double of_heavy = 1;
    for (Index h = 0; h < at.lower.cols; ++h)
      of_heavy = std::min(of_heavy, square(at.lower(h, h)) / at.diagonal[h]);
    // An inverted factor has passed a stricter test than its own curvature would.
    return values_.empty() ? of_heavy
                           : of_heavy * (std::max(values_.back(), 0.0) + shift_of(l2)) / values_[0];
  }

  /// An error is the dual over the diagonal of the matrix that gives the dual from y.
  LeaveOneOut leave_one_out(const Vector& l2, const Array<double*>& kept) const override {
    const Index rows = design_.rows, targets = design_.targets, heavy = length(kernel_.heavy),
                width = heavy + targets, step = inverted_.empty() ? ceil_div(48, width) : 1;
    Array<ErrorSums> sums(length(l2) * targets);
    Array<Indices> doubtful(l2.size());
    parallel_ranges(
        length(l2), step, 2 * square(rows) * length(l2) * (width + 1), [&](Index first, Index count) {
          const Matrix inverses(rows, count), turned(rows, count * width);
          for (Index s = 0; s < count; ++s) {
            const System at = system(l2[first + s]);
            const View explained = turned.column_range(s * width, heavy),
                       duals = turned.column_range(s * width + heavy, targets);
            std::copy_n(at.inverses.data(), rows, inverses.column(s));
            explained.assign(at.scaled), solve_lower_rows(at.lower, explained);
            duals.assign(at.basis.turned.column_range(heavy, targets)), solve(at, duals);
          }
          const View vectors = basis_at(l2[first]).vectors;
          const Matrix found = product(vectors, turned), diagonals = product(vectors, inverses, true);
          for (Index s = 0; s < count; ++s) {
            double* factors = diagonals.column(s);
            // Rounding in Q is magnified by the spread of the inverses, which rise.
            const double doubt = std::clamp(1e4 * epsilon * inverses(rows - 1, s) / inverses(0, s),
                                            least_difference, max_doubt);
            for (Index i = 0; i < rows; ++i) {
              double left = factors[i];
              for (Index h = 0; h < heavy; ++h) left -= square(found(i, s * width + h));
              if (left < doubt * factors[i]) left = 0, doubtful[first + s].push_back(i);
              factors[i] = reciprocal_or_0(left * ones_.data[i]);
            }
            for (Index t = 0, c = (first + s) * targets; t < targets; ++t, ++c) {
              double* errors = found.column(s * width + heavy + t);
              sums[c].add(errors, factors, ones_.data, rows);
              if (!kept.empty()) std::copy_n(errors, rows, kept[c]);
            }
          }
        });
    LeaveOneOut result{std::move(sums), {}};
    for (Index s = 0; s < length(l2); ++s) {
      for (const Index row : doubtful[s]) result.doubtful.emplace_back(row, s);
    }
    return result;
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
    Vector diagonal;  // Of the system.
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
    Array<Basis> bases(l2.size());
    std::atomic<bool> proven = true;
    // The least penalty is the likeliest to fail.
    parallel_for(length(l2), length(l2) * square(rows) * (rows + 200), [&](Index task) {
      if (!proven) return;
      const Index s = length(l2) - 1 - task;
      const Matrix lower = Matrix::copy_of(kernel_.matrix);
      for (Index i = 0; i < rows; ++i) lower(i, i) += shift_of(l2[s]);
      if (cholesky(lower, Vector(rows, std::max(floor, 1e-200)).data()) > 0 ||
          !(squares(bases[s].vectors = inverse_transposed(lower)) * floor < 1))
        proven = false;
    });
    if (proven) bases_ = std::move(bases), inverted_ = l2;
    return proven;
  }

  void decompose() {
    Eigensystem factors = eigensystem(std::move(kernel_.matrix));
    bases_.push_back({std::move(factors.vectors), {}}), values_ = std::move(factors.values);

    find_rank(kernel_noise);
    least_shift_ = kernel_noise * values_[0];
  }

  /// From a triangle of K's factor, whose singular values keep twice the digits of K's small eigenvalues.
  void decompose_root() {
    constexpr Index step = 256;
    const Index rows = design_.rows;
    Matrix lower = Matrix::zeros(rows, rows);
    for (Index i = 0; i < rows; ++i) lower(i, i) = ones_.data[i] == 0;
    for (const bool light : {false, true}) {
      const Subset set = light ? design_.all() : subset_of(kernel_.heavy);
      for (Index first = 0; first < set.count; first += step) {
        check_interrupt();
        const Matrix tile(rows, std::min(step, set.count - first));
        design_.load(set.range(first, tile.cols), 0, tile);
        for (Index j = 0; j < tile.cols && light; ++j)
          multiply(tile.column(j), std::sqrt(kernel_.weights[first + j]), rows);
        absorb(lower, Matrix::transpose_of(tile));
      }
    }
    const FactoredSvd factors(Matrix::transpose_of(lower), false);
    bases_[0].vectors = factors.v.range(0, rows);
    for (Index i = 0; i < rows; ++i) values_[i] = square(factors.values[i]);
    find_rank(square(kernel_noise));
    if (rank_ == 0) return;
    least_shift_ = kernel_noise * values_[rank_ - 1];
    clean_null_space();
  }

  /// Values below this share of the largest belong to null directions.
  void find_rank(double noise) {
    rank_ = std::count_if(values_.begin(), values_.end(),
                          [&](double value) { return value > noise * values_[0]; });
  }

  /// Repeated rows make a null space in which the others have no part. A faint penalty would magnify the
  /// rounding that they have there.
  void clean_null_space() const {
    constexpr double largest_rounding = 1e-10;
    const View null = bases_[0].vectors.column_range(rank_, design_.rows - rank_);
    const double noise = std::min(square(kernel_noise) * values_[0] / values_[rank_ - 1], largest_rounding);
    for (Index i = 0; i < null.rows; ++i) {
      double squares = 0;
      for (Index j = 0; j < null.cols; ++j) squares += square(null(i, j));
      if (squares <= noise) null.row_range(i, 1).fill(0);
    }
  }

  const Basis& basis_at(double l2) const {
    return bases_[std::find(inverted_.begin(), inverted_.end(), l2) - inverted_.begin()];
  }

  System system(double l2) const {
    check_interrupt();
    const Index heavy = length(kernel_.heavy);
    const Basis& basis = basis_at(l2);
    const View columns = basis.turned.column_range(0, heavy);
    System at{basis, Vector(design_.rows, 1.0), Matrix::copy_of(columns), Matrix::zeros(heavy, heavy),
              Vector(heavy)};

    for (Index i = 0; i < length(values_); ++i)
      at.inverses[i] =
          1 / (i < rank_ ? values_[i] + shift_of(l2) : std::max({shift_of(l2), least_shift_, 1e-200}));
    for (Index h = 0; h < heavy; ++h) {
      for (Index i = 0; i < design_.rows; ++i) at.scaled(i, h) *= at.inverses[i];
    }
    add_dots(at.lower, columns, at.scaled);
    Vector floors(heavy);
    for (Index h = 0; h < heavy; ++h)
      floors[h] = kernel_noise * (at.diagonal[h] = at.lower(h, h) += kernel_.heavy_ridges[h]);
    cholesky(at.lower, floors.data(), heavy);
    return at;
  }

  /// Turns columns of Q'y into what Q takes to the residuals over the penalty. Returns the heavy columns'
  /// coefficients, with a row for each.
  Matrix solve(const System& at, View turned) const {
    Matrix found = Matrix::zeros(turned.cols, at.lower.cols);
    add_dots(found, turned, at.scaled);
    solve_lower_rows(at.lower, found);
    solve_lower_transposed_rows(at.lower, found);
    add_product(turned, -1, at.basis.turned.column_range(0, found.cols), transposed(found));
    for (Index c = 0; c < turned.cols; ++c) {
      for (Index i = 0; i < turned.rows; ++i) turned(i, c) *= at.inverses[i];
    }
    return found;
  }

  const Design& design_;
  Kernel kernel_;
  Matrix ones_;
  Vector inverted_, values_;  // The penalties that each have a basis, or else E.
  Array<Basis> bases_;
  Index rank_ = design_.rows;
  double least_shift_ = 0;  // Stands in for a fainter penalty along null directions.
};

}  // namespace

std::unique_ptr<RidgeSpectrum> wide_spectrum(const Objective& objective, const Vector& l2, bool for_errors) {
  return std::make_unique<WideSpectrum>(objective, l2, for_errors);
}

Span wide_span(const Objective& objective) {
  Kernel kernel(objective);
  mirror(kernel.matrix);
  const Vector values = eigenvalues(std::move(kernel.matrix));
  Span span{values[0], values[0]};
  for (const double value : values) {
    if (value > kernel_noise * values[0]) span.smallest = value;
  }
  for (const double ridge : kernel.heavy_ridges) span.largest += ridge > 0 ? 1 / ridge : 0;
  const auto in_user_units = [&](double value) { return value / kernel.unit_root / kernel.unit_root; };
  return {in_user_units(span.smallest), in_user_units(span.largest)};
}

}  // namespace fastls
