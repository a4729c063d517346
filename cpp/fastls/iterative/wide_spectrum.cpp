/// The residual is l2 (K + l2)^-1 y for every penalty, once y has lost the share of the heavy columns. Those
/// get coefficients of their own.
#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/iterative/wide_kernel.hpp"

namespace fastls {
namespace {

// A row is fitted anew if the heavy columns leave less of it than a share in this range. Few rows can.
constexpr double min_doubt = 1e-6, max_doubt = 1e-4;
// A smaller share of a pivot leaves Cholesky under 12 digits, as two timestamps do.
constexpr double doubtful_pivot = 1e-4;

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

void multiply_rows(View matrix, const Vector& factors) {
  for (Index j = 0; j < matrix.cols; ++j) {
    for (Index i = 0; i < matrix.rows; ++i) matrix(i, j) *= factors[i];
  }
}

/// The ridge regression on the heavy columns at one penalty, in which row i of Q'X counts roots[i] times.
struct System {
  System(const DecomposedKernel& kernel, double l2)
      : basis(kernel.basis_at(l2)), inverses(kernel.inverses_at(l2)) {
    check_interrupt();
    const Index heavy = length(kernel.heavy);
    for (const double inverse : inverses) roots.push_back(std::sqrt(inverse));
    directions = Matrix::copy_of(basis.turned.column_range(0, heavy)), lower = Matrix::zeros(heavy, heavy);
    multiply_rows(directions, roots);
    add_gram(lower, directions);
    Vector floors;
    for (Index h = 0; h < heavy; ++h)
      diagonal.push_back(lower(h, h) += kernel.heavy_ridges[h]),
          floors.push_back(doubtful_pivot * lower(h, h));
    cholesky(lower, floors.data()) > 0 ? orthogonalise(kernel.heavy_ridges)
                                       : solve_lower_rows(lower, directions);
  }

  /// Turns columns of Q'y into what Q takes to the residuals over the penalty. Returns the heavy columns'
  /// coefficients, with a row for each.
  Matrix solve(View turned) const {
    Matrix found = Matrix::zeros(turned.cols, lower.cols);
    multiply_rows(turned, roots);
    add_dots(found, turned, directions);
    add_product(turned, -1, directions, transposed(found));
    multiply_rows(turned, roots);
    solve_lower_transposed_rows(lower, found);
    return found;
  }

  const DecomposedKernel::Basis& basis;
  Vector inverses, roots, diagonal;
  Matrix directions, lower;  // The columns are directions * lower'.

 private:
  /// By Gram and Schmidt, twice. A column of which the others leave only rounding is dropped.
  void orthogonalise(const Vector& ridges) {
    const Index rows = directions.rows, heavy = directions.cols;
    const Matrix stacked = Matrix::zeros(rows + heavy, heavy), shares(heavy, 1);
    stacked.row_range(0, rows).assign(directions), lower.fill(0);
    for (Index h = 0; h < heavy; ++h) {
      const View earlier = stacked.block(0, 0, rows + h, h), column = stacked.block(0, h, rows + h, 1);
      double noise = 0;
      for (Index i = 0; i < rows; ++i)
        noise += column.data[i] != 0 ? square(kernel_noise) * inverses[i] / rows : 0;
      for (int pass = 0; pass < 2; ++pass) {
        shares.fill(0);
        add_dots(shares.row_range(0, h), earlier, column), add_product(column, -1, earlier, shares);
        for (Index k = 0; k < h; ++k) lower(h, k) += shares.data[k];
      }
      stacked(rows + h, h) = std::sqrt(ridges[h]);
      if (squared_norm(column.data, rows) > std::min(noise, kernel_noise * diagonal[h]))
        lower(h, h) = std::sqrt(squared_norm(column.data, stacked.rows));
      multiply(column.data, reciprocal_or_0(lower(h, h)), stacked.rows);
    }
    directions.assign(stacked);
  }
};

class WideSpectrum final : public RidgeSpectrum {
 public:
  WideSpectrum(const Objective& objective, const Vector& l2, bool for_errors)
      : design_(objective.design), kernel_(objective, l2, for_errors) {}

  Matrix coefficients(const Array<RidgeFit>& fits) const override {
    const Index rows = design_.rows, count = length(fits), heavy = length(kernel_.heavy);
    const Matrix duals(rows, count), of_heavy(count, heavy);
    for (Index first = 0, last = 0, turned_back = 0; first < count; first = last) {
      const System at(kernel_, fits[first].l2);
      for (; last < count && fits[last].l2 == fits[first].l2; ++last)
        std::copy_n(at.basis.turned.column(heavy + fits[last].target), rows, duals.column(last));
      of_heavy.row_range(first, last - first).assign(at.solve(duals.column_range(first, last - first)));
      if (kernel_.has_one_basis() && last < count) continue;
      const View part = duals.column_range(turned_back, last - turned_back);
      part.assign(product(at.basis.vectors, part)), turned_back = last;
    }
    Matrix found(design_.features, count);
    design_.correlate(design_.all(), duals, found);
    for (Index c = 0; c < count; ++c) {
      for (Index j = 0; j < design_.features; ++j) found(j, c) *= kernel_.weights[j];
      for (Index h = design_.intercept; h < heavy; ++h)
        found(kernel_.heavy[h], c) = of_heavy(c, h) * (1 + kernel_.heavy_ridges[h]);
    }
    return found;
  }

  double curvature(double l2) const override {
    const System at(kernel_, l2);
    double of_heavy = 1;
    for (Index h = 0; h < at.lower.cols; ++h)
      of_heavy = std::min(of_heavy, square(at.lower(h, h)) / at.diagonal[h]);
    return of_heavy * kernel_.curvature(l2);
  }

  /// An error is the dual over the diagonal of the matrix that gives the dual from y.
  LeaveOneOut leave_one_out(const Vector& l2, const Array<double*>& kept) const override {
    const Index rows = design_.rows, targets = design_.targets, heavy = length(kernel_.heavy),
                width = heavy + targets, step = kernel_.has_one_basis() ? ceil_div(48, width) : 1;
    Array<ErrorSums> sums(length(l2) * targets);
    Array<Indices> doubtful(l2.size());
    parallel_ranges(
        length(l2), step, 2 * square(rows) * length(l2) * (width + 1), [&](Index first, Index count) {
          const Matrix inverses(rows, count), turned(rows, count * width);
          for (Index s = 0; s < count; ++s) {
            const System at(kernel_, l2[first + s]);
            const View explained = turned.column_range(s * width, heavy),
                       duals = turned.column_range(s * width + heavy, targets);
            std::copy_n(at.inverses.data(), rows, inverses.column(s));
            explained.assign(at.directions), multiply_rows(explained, at.roots);
            duals.assign(at.basis.turned.column_range(heavy, targets)), at.solve(duals);
          }
          const View vectors = kernel_.basis_at(l2[first]).vectors;
          const Matrix found = product(vectors, turned), diagonals = product(vectors, inverses, true);
          for (Index s = 0; s < count; ++s) {
            double* factors = diagonals.column(s);
            // Rounding in Q is magnified by the spread of the inverses, which rise.
            const double doubt =
                std::clamp(1e4 * epsilon * inverses(rows - 1, s) / inverses(0, s), min_doubt, max_doubt);
            for (Index i = 0; i < rows; ++i) {
              double left = factors[i];
              for (Index h = 0; h < heavy; ++h) left -= square(found(i, s * width + h));
              if (left < doubt * factors[i]) left = 0, doubtful[first + s].push_back(i);
              factors[i] = reciprocal_or_0(left * kernel_.ones.data[i]);
            }
            for (Index t = 0, c = (first + s) * targets; t < targets; ++t, ++c) {
              double* errors = found.column(s * width + heavy + t);
              sums[c].add(errors, factors, kernel_.ones.data, rows);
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
  const Design& design_;
  const DecomposedKernel kernel_;
};

}  // namespace

std::unique_ptr<RidgeSpectrum> wide_spectrum(const Objective& objective, const Vector& l2, bool for_errors) {
  return std::make_unique<WideSpectrum>(objective, l2, for_errors);
}

}  // namespace fastls
