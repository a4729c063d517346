// A run of a bidiagonal's rows has one column more than rows. Taking out its middle row leaves two such
// runs. In their singular vectors the whole is diagonal but for that row, which is a secular problem.
#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/bidiagonal.hpp"
#include "fastls/factor/secular.hpp"

namespace fastls {
namespace {

/// The rows in which a column of u or v is not zero: down to the middle one, or after it.
enum class Reach : char { top, both, bottom };

void rotate(View matrix, Index first, Index second, double cosine, double sine) {
  double *a = matrix.column(first), *b = matrix.column(second);
  for (Index i = 0; i < matrix.rows; ++i) {
    const double x = a[i], y = b[i];
    a[i] = cosine * x + sine * y, b[i] = cosine * y - sine * x;
  }
}

Matrix gather_columns(View matrix, const Indices& columns, Index rows) {
  Matrix gathered(rows, length(columns));
  parallel_ranges(gathered.cols, 64, 8.0 * rows * gathered.cols, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j)
      std::copy_n(matrix.column(columns[j]), rows, gathered.column(j));
  });
  return gathered;
}

/// Joins two decomposed runs in place. The last column of each one's v is its null vector.
class Join {
 public:
  Join(View u, double* values, View v)
      : u_(u), v_(v), values_(values), size_(v.cols - 1), middle_(size_ / 2) {}

  /// Takes the middle row's two entries.
  void run(double diagonal, double above) {
    const double scale =
        std::max({std::abs(diagonal), std::abs(above), *std::max_element(values_, values_ + size_)});
    if (scale < negligible_entry) return;
    z_.resize(size_ + 1), reach_.resize(size_ + 1);
    for (Index j = 0; j <= size_; ++j) {
      z_[j] = (j <= middle_ ? diagonal * v_(middle_, j) : above * v_(middle_ + 1, j)) / scale;
      reach_[j] = j <= middle_ ? Reach::top : Reach::bottom;
    }
    move_z(size_, middle_, {});
    deflate(scale);
    if (length(kept_) > 1) return solve(scale);
    values_[middle_] = std::abs(z_[middle_]) * scale;
  }

 private:
  /// Rotates two columns so that z is 0 in the first.
  void move_z(Index from, Index to, View u) {
    const double norm = std::sqrt(square(z_[from]) + square(z_[to]));
    if (norm < negligible_entry) return;
    for (const View matrix : {u, v_}) rotate(matrix, to, from, z_[to] / norm, z_[from] / norm);
    z_[to] = norm;
    if (reach_[from] != reach_[to]) reach_[to] = Reach::both;
  }

  /// Keeps all columns but those that are singular vectors already: z is 0 in them, or can be made so.
  void deflate(double scale) {
    Indices order(size_);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[0], order[middle_]);
    std::sort(order.begin() + 1, order.end(), [this](Index a, Index b) { return values_[a] < values_[b]; });
    kept_.reserve(size_);
    kept_.push_back(middle_);
    for (Index i = 1; i < size_; ++i) {
      const Index j = order[i], previous = kept_.back();
      if (std::abs(z_[j]) <= epsilon) continue;
      if (previous != middle_ && values_[j] - values_[previous] <= 2 * epsilon * scale) {
        move_z(previous, j, u_);
        kept_.pop_back();
      }
      kept_.push_back(j);
    }
  }

  void solve(double scale) {
    const Index count = length(kept_);
    const auto pole = [&](Index j) { return j == middle_ ? 0 : std::max(values_[j] / scale, epsilon / 2); };
    z_[middle_] = std::max(z_[middle_], epsilon / 2);
    Vector rising(count), d(count), z(count);
    std::transform(kept_.begin(), kept_.end(), rising.begin(), pole);
    // Grouped so that the products below can skip the zeros.
    const auto first_mixed =
        std::partition(kept_.begin(), kept_.end(), [this](Index j) { return reach_[j] == Reach::top; });
    const Index top_only = first_mixed - kept_.begin();
    const Index in_top =
        std::partition(first_mixed, kept_.end(), [this](Index j) { return reach_[j] == Reach::both; }) -
        kept_.begin();
    for (Index i = 0; i < count; ++i) d[i] = pole(kept_[i]), z[i] = z_[kept_[i]];
    const Secular secular(d, z, rising);

    const Matrix old_u = gather_columns(u_, kept_, u_.rows), old_v = gather_columns(v_, kept_, v_.rows);
    constexpr Index columns_per_task = 48;
    parallel_ranges(count, columns_per_task, 2 * square(count) * size_, [&](Index first, Index size) {
      const Matrix left(count, size), right(count, size), combined(v_.rows, size);
      for (Index i = 0; i < size; ++i) {
        secular.vectors(first + i, u_.rows > 0 ? left.column(i) : nullptr, right.column(i));
        values_[kept_[first + i]] = secular.value(first + i) * scale;
      }
      const auto combine = [&](View target, View old, Operand factors) {
        const Index top = middle_ + 1, bottom = old.rows - top;
        combined.fill(0);
        add_product(combined.row_range(0, top), 1, old.block(0, 0, top, in_top), factors);
        add_product(combined.row_range(top, bottom), 1, old.block(top, top_only, bottom, count - top_only),
                    factors.from(top_only, 0));
        for (Index i = 0; i < size; ++i)
          std::copy_n(combined.column(i), old.rows, target.column(kept_[first + i]));
      };
      combine(v_, old_v, right);
      if (u_.rows > 0) combine(u_, old_u, left);
    });
  }

  const View u_, v_;
  double* const values_;
  const Index size_, middle_;
  Vector z_;
  Array<Reach> reach_;
  Indices kept_;
};

void decompose(const Bidiagonal& matrix, Svd& factors, Index first, Index size) {
  if (size == 0) return;
  const Index middle = first + size / 2;
  parallel_for(2, 200 * square(size), [&](Index half) {
    half == 0 ? decompose(matrix, factors, first, middle - first)
              : decompose(matrix, factors, middle + 1, first + size - middle - 1);
  });
  const View u = factors.u.rows > 0 ? factors.u.block(first, first, size, size) : View{};
  Join(u, &factors.values[first], factors.v.block(first, first, size + 1, size + 1))
      .run(matrix.diagonal[middle], matrix.above[middle]);
}

}  // namespace

Svd svd(const Bidiagonal& matrix, bool with_u) {
  const Index size = length(matrix.diagonal);
  Svd found{Matrix::identity(with_u ? size : 0), Vector(size), Matrix::identity(size + 1)};
  decompose(matrix, found, 0, size);
  Indices order(size);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return found.values[a] > found.values[b]; });
  std::sort(found.values.rbegin(), found.values.rend());
  if (with_u) found.u = gather_columns(found.u, order, size);
  found.v = gather_columns(found.v, order, size);
  return found;
}

}  // namespace fastls
