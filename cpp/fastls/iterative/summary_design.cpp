#include "fastls/iterative/summary_design.hpp"

#include <mutex>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

/// The triangle's rows, and one more for the targets' residuals, as columns of X and y that are centred
/// or not. They are in the units of `coordinates`.
Matrix rows_of(const Coordinates& coordinates, const Triangle& triangle, bool centred) {
  Matrix rows = triangle.rows();
  if (!coordinates.intercept) return rows;
  for (Index j = 1; j < rows.cols; ++j)
    rows(0, j) = centred ? 0 : rows(0, j) + coordinates.shift[j] * rows(0, 0);
  return Matrix::copy_of(rows.column_range(1, rows.cols - 1));
}

/// Its rows are a triangle's, which pose the same problems as the data's.
class SummaryDesign final : public Design {
 public:
  SummaryDesign(const Correlations& summary, bool has_intercept, std::function<PlacedTriangle()> factor)
      : factor_(std::move(factor)) {
    describe_with_gram(*this, summary, has_intercept);
    rows = features + 2, entries = double(rows) * double(features);
  }

  void load(Subset columns, Index first_row, View out) const override {
    for (Index j = 0; j < columns.count; ++j)
      std::copy_n(&root()(first_row, columns[j]), out.rows, out.column(j));
  }
  void add_combinations(Subset set, View coefficients, View out) const override {
    add_product(out, 1, selected(set), coefficients);
  }
  void correlate(Subset set, View vectors, View out) const override {
    out.fill(0);
    add_dots(out, selected(set), vectors);
  }

 private:
  Matrix selected(Subset set) const {
    Matrix columns(rows, set.count);
    load(set, 0, columns);
    return columns;
  }

  View root() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (root_.data != nullptr) return root_;
    const auto [coordinates, triangle] = factor_();
    const Matrix found = rows_of(coordinates, triangle, intercept);
    root_ = Matrix::zeros(rows, ones() + 1);
    root_.block(0, 0, found.rows, found.cols).assign(found);
    for (Index j = 0; j < found.cols; ++j) {
      const double size = norm[j] * coordinates.scale[coordinates.first_feature() + j];
      multiply(root_.column(j), reciprocal_or_0(size), rows);
    }
    root_(0, ones()) = coordinates.intercept;
    return root_;
  }

  std::function<PlacedTriangle()> factor_;
  mutable std::mutex mutex_;
  mutable Matrix root_;
};

Correlations correlations_of(const Coordinates& coordinates, const Triangle& triangle, Index nobs,
                             double total_weight) {
  const Matrix rows = rows_of(coordinates, triangle, true);
  const Index first = coordinates.first_feature();
  Correlations summary;
  summary.features = coordinates.predictors - first, summary.nobs = nobs;
  summary.weight_scale = coordinates.weight_scale, summary.total_weight = total_weight;
  summary.anchor = summary.offset = summary.norm = Vector(rows.cols);
  for (Index j = 0; j < rows.cols; ++j) {
    const double scale = coordinates.scale[first + j],
                 size = std::sqrt(squared_norm(rows.column(j), rows.rows));
    const double offset = first > 0 ? triangle.lower(1 + j, 0) / triangle.lower(0, 0) : 0;
    const double level = std::abs(coordinates.shift[first + j]) + std::abs(offset);
    const bool constant = size <= 4 * epsilon * std::sqrt(total_weight) * level;
    summary.anchor[j] = coordinates.shift[first + j] / scale, summary.offset[j] = offset / scale;
    summary.norm[j] = constant ? 0 : size / scale;
    multiply(rows.column(j), constant ? 0 : 1 / size, rows.rows);
  }
  summary.lower = Matrix::zeros(rows.cols, summary.features);
  add_gram(summary.lower, rows);
  return summary;
}

}  // namespace

std::unique_ptr<Design> summary_design(const Correlations& correlations, bool intercept,
                                       std::function<PlacedTriangle()> factor) {
  return std::make_unique<SummaryDesign>(correlations, intercept, std::move(factor));
}

std::unique_ptr<Design> summary_design(const Coordinates& coordinates, const Triangle& triangle, Index nobs,
                                       double total_weight, bool intercept) {
  const auto kept = std::make_shared<PlacedTriangle>(PlacedTriangle{coordinates, triangle.copy()});
  return summary_design(correlations_of(coordinates, triangle, nobs, total_weight), intercept,
                        [kept] { return std::move(*kept); });
}

}  // namespace fastls
