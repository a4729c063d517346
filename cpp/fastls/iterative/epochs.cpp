#include "fastls/iterative/epochs.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/row_design.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

Dataset with_rows(Dataset data, const Indices& rows) {
  data.rows = subset_of(rows), data.drop_missing = false;
  return data;
}

}  // namespace

Epochs::Epochs(const Dataset& data, const Census& census, const Landscape& landscape,
               const DescentOptions& options)
    : landscape_(landscape),
      options_(options),
      order_(present_rows(data, census)),
      shuffled_(with_rows(data, order_)),
      census_(shuffled_),
      rows_(row_design(shuffled_, census_)),
      random_(options.seed),
      storage_(cached_rows(landscape.size() + data.y.cols), landscape.size() + data.y.cols),
      downhill_(Matrix::zeros(landscape.size(), data.y.cols)) {}

View Epochs::load(Index first, Index count) const {
  const Index features = rows_->features;
  const View tile = storage_.row_range(0, count), ones = tile.column_range(features, 1);
  rows_->load(rows_->all(), first, tile.column_range(0, features));
  rows_->load({features, rows_->targets}, first, tile.column_range(features + 1, rows_->targets));
  ones.fill(0);
  if (landscape_.leans.back() == 0) return tile;
  rows_->load({rows_->ones(), 1}, first, ones);
  for (Index j = 0; j < features; ++j) add_multiple(tile.column(j), landscape_.leans[j], ones.data, count);
  for (Index t = 0; t < rows_->targets; ++t)
    add_multiple(tile.column(features + 1 + t), landscape_.target_leans[t], ones.data, count);
  return tile;
}

double Epochs::row_curvature() const {
  double largest = 0;
  for (Index first = 0; first < rows_->rows; first += storage_.rows) {
    const View tile = load(first, std::min(storage_.rows, rows_->rows - first));
    const Matrix rows = Matrix::transpose_of(tile.column_range(0, landscape_.size()));
    for (Index i = 0; i < rows.cols; ++i) {
      landscape_.half_precondition(rows.column(i));
      largest = std::max(largest, squared_norm(rows.column(i), rows.rows));
    }
  }
  return largest * double(rows_->rows) / double(options_.batch_size);
}

void Epochs::take_step(View position, View velocity, const double* steps, Index batch_rows) {
  // An automatic step counts every row alike, so a short last batch makes a short step.
  const Index nominal = options_.step ? batch_rows : options_.batch_size;
  const double gain = double(rows_->rows) / double(nominal), share = double(batch_rows) / double(nominal);
  const double momentum = options_.momentum.value_or(0);
  for (Index t = 0; t < position.cols; ++t) {
    double *slopes = downhill_.column(t), *u = position.column(t), *moves = velocity.column(t);
    for (Index j = 0; j < position.rows; ++j)
      slopes[j] = gain * slopes[j] - share * landscape_.ridges[j] * u[j];
    landscape_.precondition(slopes);
    for (Index j = 0; j < position.rows && steps[t] > 0; ++j)
      u[j] += moves[j] = momentum * moves[j] + steps[t] * slopes[j];
    std::fill_n(slopes, position.rows, 0.0);
  }
}

void Epochs::add_slopes(View rows, View position) {
  const View columns = rows.column_range(0, position.rows),
             residuals = rows.column_range(position.rows, position.cols);
  add_product(residuals, -1, columns, position);
  add_dots(downhill_, columns, residuals);
}

void Epochs::add_slopes_by_rows(View turned, View position) {
  const Index size = position.rows;
  for (Index t = 0; t < position.cols; ++t) {
    for (Index i = 0; i < turned.cols; ++i) {
      const double* row = turned.column(i);
      add_multiple(downhill_.column(t), row[size + t] - dot(row, position.column(t), size), row, size);
    }
  }
}

void Epochs::run(View position, View velocity, const double* steps) {
  const Index rows = rows_->rows;
  // So few rows would leave most of a vector empty.
  const bool by_rows = options_.batch_size < 2 * line_doubles;
  const Matrix turned(storage_.cols, by_rows ? storage_.rows : 0);
  // std::shuffle differs between standard libraries.
  for (Index i = rows - 1; i > 0; --i) std::swap(order_[i], order_[random_() % std::uint64_t(i + 1)]);
  Index in_batch = 0;
  for (Index first = 0; first < rows; first += storage_.rows) {
    const View tile = load(first, std::min(storage_.rows, rows - first));
    if (by_rows) transpose_into(turned.column_range(0, tile.rows), tile);
    for (Index done = 0; done < tile.rows;) {
      const View part = tile.row_range(done, std::min(options_.batch_size - in_batch, tile.rows - done));
      by_rows ? add_slopes_by_rows(turned.column_range(done, part.rows), position)
              : add_slopes(part, position);
      done += part.rows, in_batch += part.rows;
      if (in_batch == options_.batch_size || first + done == rows)
        take_step(position, velocity, steps, std::exchange(in_batch, 0));
    }
  }
}

}  // namespace fastls
