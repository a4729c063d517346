// Reflections make the matrix a tridiagonal T. Then T + shift = B'B, whose eigenvectors are the right
// singular vectors of the bidiagonal B.
#include "fastls/factor/eigensystem.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/bidiagonal.hpp"
#include "fastls/factor/parts.hpp"

namespace fastls {
namespace {

constexpr int group = vector_registers >= 32 ? 4 : 2;

/// Subtracts the last step's v w' + w v' from a group of columns, and adds to `share` their part of the
/// product with the next step's u. Only the lower triangle is kept, with whole squares on the diagonal.
void sweep(View a, Index first, const double* v, const double* w, const double* u, double* share) {
  double* const columns = a.column(first);
  const Index stride = a.stride, rows = a.rows, top = first / line_doubles * line_doubles;
  Lanes vs[group], ws[group], us[group], dots[group];
  FASTLS_UNROLL for (int c = 0; c < group; ++c) {
    vs[c] = Lanes::all(v[first + c]), ws[c] = Lanes::all(w[first + c]), us[c] = Lanes::all(u[first + c]);
    dots[c] = Lanes::zero();
  }
  // The last column stands in for those past the end. With their v and w of 0, they leave it as it is.
  Index offsets[group];
  for (int c = 0; c < group; ++c) offsets[c] = std::min<Index>(c, rows - 1 - first) * stride;
  for (Index i = top; i < rows; i += Lanes::width) {
    const Lanes v_part = Lanes::load(v + i), w_part = Lanes::load(w + i), u_part = Lanes::load(u + i);
    Lanes sum = Lanes::load(share + i);
    FASTLS_UNROLL for (int c = 0; c < group; ++c) {
      double* address = columns + i + offsets[c];
      const Lanes value =
          subtract_product(v_part, ws[c], subtract_product(w_part, vs[c], Lanes::load(address)));
      value.store(address);
      dots[c] = multiply_add(u_part, value, dots[c]), sum = multiply_add(us[c], value, sum);
    }
    if (i >= top + line_doubles) sum.store(share + i);
  }
  FASTLS_UNROLL for (int c = 0; c < group; ++c) share[first + c] += dots[c].sum();
}

/// matrix = scale * reflections * (4 root' root - shift) * reflections'.
struct Reduced {
  explicit Reduced(Matrix matrix) : scale(normalise(matrix)) {
    tridiagonalise(std::move(matrix));
    take_root();
  }

  Vector eigenvalues(Vector singular_values) const {
    for (double& value : singular_values) value = scale * (4 * square(value) - shift);
    return singular_values;
  }

  double scale, shift = 0;
  Reflections reflections;
  Bidiagonal root;

 private:
  /// One pass over the trailing triangle per step. Leaves T in `root`.
  void tridiagonalise(Matrix matrix) {
    const View a = matrix;
    const Index size = a.rows, padded = round_up(size, line_doubles);

    reflections = {std::move(matrix), 1}, root = {Vector(size), Vector(size)};
    const Matrix vectors = Matrix::zeros(size, 3), shares(size, parts_for(2 * size * size));
    double *u = vectors.column(0), *v = vectors.column(1), *w = vectors.column(2);
    for (Index k = 0; k < size; ++k) {
      const Index next = k + 1, rest = size - next, top = k / line_doubles * line_doubles;
      std::swap(u, v);
      for (Index i = k; i < size; ++i) u[i] = a(i, k) - v[i] * w[k] - w[i] * v[k];
      root.diagonal[k] = u[k];
      if (rest == 0) break;
      std::fill(u + top, u + next, 0.0);
      const Reflections::Step step = reflections.add(u);
      root.above[k] = step.image;
      // Finished columns hold their reflections, and the sweep must leave them so.
      std::fill(v + top, v + next, 0.0), std::fill(w + top, w + next, 0.0);

      const Index parts = parts_for(2 * rest * rest);
      for_each_part(parts, [&](Index part) {
        double* share = shares.column(part);
        std::fill(share + top, share + padded, 0.0);
        for (Index j = part * group; j < size; j += parts * group) {
          if (j + group > next) sweep(a, j, v, w, u, share);
        }
      });
      for (Index part = 1; part < parts; ++part)
        add_multiple(shares.data + next, 1, shares.column(part) + next, rest);
      const double along_u = step.factor / 2 * dot(shares.data + next, u + next, rest);
      for (Index i = next; i < size; ++i) w[i] = step.factor * (shares.data[i] - along_u * u[i]);
    }
  }

  /// The shift makes T's diagonal dominant, so Cholesky cannot fail. Halved, the root has a norm below 1.
  void take_root() {
    Vector &diagonal = root.diagonal, &above = root.above;
    const Index size = length(diagonal);
    for (Index i = 0; i < size; ++i)
      shift = std::max(shift, std::abs(above[i]) + (i > 0 ? std::abs(above[i - 1]) : 0) - diagonal[i]);

    for (Index i = 0; i < size; ++i) {
      const double pivot = (diagonal[i] + shift) / 4 - (i > 0 ? square(above[i - 1]) : 0);
      diagonal[i] = std::sqrt(std::max(pivot, std::abs(above[i]) / 4));
      above[i] = diagonal[i] > 0 ? above[i] / (4 * diagonal[i]) : 0;
    }
  }
};

}  // namespace

Eigensystem eigensystem(Matrix symmetric) {
  const Reduced reduced(std::move(symmetric));
  Svd factors = svd(reduced.root, false);
  reduced.reflections.apply(factors.v);
  return {reduced.eigenvalues(std::move(factors.values)), std::move(factors.v)};
}

Vector eigenvalues(Matrix symmetric) {
  const Reduced reduced(std::move(symmetric));
  return reduced.eigenvalues(singular_values(reduced.root));
}

}  // namespace fastls
