#include "fastls/iterative/epochs.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/row_design.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

// Tiles that are gathered while as many others are stepped through.
constexpr Index tiles_ahead = 6;
// Gathering an entry takes about this many flops' time.
constexpr double entry_flops = 64;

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
      size_(round_up(landscape.size(), Lanes::width)),
      tile_rows_(cached_rows(4 * (size_ + data.y.cols))),
      ridges_(size_),
      velocity_(Matrix::zeros(size_, data.y.cols)),
      slopes_(Matrix::zeros(size_, data.y.cols)),
      pulls_(Matrix::zeros(size_, data.y.cols)) {
  if (by_rows()) tile_rows_ -= tile_rows_ % options.batch_size;
  while (length(tiles_) < std::min(2 * tiles_ahead, ceil_div(rows_->rows, tile_rows_)))
    tiles_.push_back(empty_tile());
  // Along an axis this overstates the ridge's curvature, which shortens the move but leaves the optimum.
  for (Index j = 0; j < landscape.size(); ++j) ridges_[j] = landscape.ridges[j] * landscape.rate(j);
}

Epochs::Tile Epochs::empty_tile() const {
  return {Matrix::zeros(tile_rows_, size_), Matrix(size_, by_rows() ? tile_rows_ : 0),
          Matrix(tile_rows_, rows_->targets)};
}

void Epochs::load(Index first, View position, Tile& tile) const {
  const Index features = rows_->features, count = tile.count = std::min(tile_rows_, rows_->rows - first);
  const View columns = tile.columns.block(0, 0, count, landscape_.size()),
             ones = columns.column_range(features, 1), residuals = tile.residuals.row_range(0, count);
  rows_->load(rows_->all(), first, columns.column_range(0, features));
  position.cols > 0 ? rows_->load({features, rows_->targets}, first, residuals) : residuals.fill(0);
  if (landscape_.leans.back() != 0) {
    rows_->load({rows_->ones(), 1}, first, ones);
    for (Index j = 0; j < features; ++j)
      add_multiple(columns.column(j), landscape_.leans[j], ones.data, count);
    for (Index t = 0; t < position.cols; ++t)
      add_multiple(residuals.column(t), landscape_.target_leans[t], ones.data, count);
  }
  add_product(residuals.column_range(0, position.cols), -1, columns, position);
  landscape_.half_precondition_rows(columns);
  if (by_rows())
    load_block(Table::of(tile.columns.row_range(0, count)).transposed(), {0, size_},
               tile.turned.column_range(0, count));
}

double Epochs::row_curvature() const {
  const Index step = tile_rows_ * tiles_ahead;
  Vector largest(ceil_div(rows_->rows, step));
  parallel_ranges(rows_->rows, step, entry_flops * rows_->rows * size_, [&](Index first, Index count) {
    Tile tile = empty_tile();
    for (Index done = 0; done < count; done += tile.count) {
      load(first + done, {}, tile);
      Lanes most = Lanes::all(largest[first / step]);
      for_each_vector(tile.count, [&](Index i, auto read, auto) {
        Lanes squares = Lanes::zero();
        for (Index j = 0; j < size_; ++j)
          squares = multiply_add(read(&tile.columns(i, j)), read(&tile.columns(i, j)), squares);
        most = larger(most, squares);
      });
      largest[first / step] = most.largest();
    }
  });
  return *std::max_element(largest.begin(), largest.end()) * double(rows_->rows) /
         double(options_.batch_size);
}

template <class Slopes>
FASTLS_INLINE void Epochs::take_step(Index target, double step, Index batch_rows, const Slopes& slopes_at) {
  // An automatic step counts every row alike, so a short last batch makes a short step.
  const double each = step / double(options_.step ? batch_rows : options_.batch_size);
  const Lanes gain = Lanes::all(each * double(rows_->rows)), share = Lanes::all(each * double(batch_rows)),
              momentum = Lanes::all(options_.momentum.value_or(0));
  double *moves = moves_.column(target), *velocity = velocity_.column(target);
  const double *pulls = pulls_.column(target), *ridges = ridges_.data();
  for (Index j = 0, size = size_; j < size; j += Lanes::width) {
    const Lanes moved = Lanes::load(moves + j),
                pull = subtract_product(Lanes::load(ridges + j), moved, Lanes::load(pulls + j)),
                next = multiply_add(gain, slopes_at(j),
                                    multiply_add(momentum, Lanes::load(velocity + j), share * pull));
    next.store(velocity + j), (moved + next).store(moves + j);
  }
}

void Epochs::step_by_rows(const Tile& tile, const double* steps) {
  const View turned = tile.turned;
  const auto step_through = [&](Index t, auto batch_size) {
    const double* moves = moves_.column(t);
    for (Index first = 0; first < tile.count; first += batch_size) {
      const Index count = batch_size == 1 ? 1 : std::min<Index>(batch_size, tile.count - first);
      double residuals[2 * line_doubles];
      for (Index i = 0; i < count; ++i) {
        const double* row = turned.column(first + i);
        Lanes sum = Lanes::load(row) * Lanes::load(moves);
        for (Index j = Lanes::width; j < turned.rows; j += Lanes::width)
          sum += Lanes::load(row + j) * Lanes::load(moves + j);
        residuals[i] = tile.residuals(first + i, t) - sum.sum();
      }
      take_step(t, steps[t], count, [&](Index j) FASTLS_INLINE_LAMBDA {
        Lanes sum = Lanes::all(residuals[0]) * Lanes::load(&turned(j, first));
        for (Index i = 1; i < count; ++i)
          sum = multiply_add(Lanes::all(residuals[i]), Lanes::load(&turned(j, first + i)), sum);
        return sum;
      });
    }
  };
  for (Index t = 0; t < moves_.cols; ++t) {
    if (steps[t] == 0) continue;
    options_.batch_size == 1 ? step_through(t, std::integral_constant<Index, 1>())
                             : step_through(t, options_.batch_size);
  }
}

void Epochs::step_by_columns(const Tile& tile, bool is_last, const double* steps) {
  for (Index done = 0; done < tile.count;) {
    const Index count = std::min(options_.batch_size - in_batch_, tile.count - done);
    const View columns = tile.columns.block(done, 0, count, landscape_.size()),
               residuals = tile.residuals.row_range(done, count);
    add_product(residuals, -1, columns, moves_);
    add_dots(slopes_.row_range(0, columns.cols), columns, residuals);
    done += count, in_batch_ += count;
    if (in_batch_ < options_.batch_size && !(is_last && done == tile.count)) continue;
    for (Index t = 0; t < moves_.cols; ++t) {
      if (steps[t] > 0)
        take_step(t, steps[t], in_batch_, [&](Index j) { return Lanes::load(&slopes_(j, t)); });
    }
    slopes_.fill(0), in_batch_ = 0;
  }
}

Matrix Epochs::run(View position, const double* steps, View downhill) {
  const Index rows = rows_->rows, tiles = ceil_div(rows, tile_rows_);
  // std::shuffle differs between standard libraries.
  for (Index i = rows - 1; i > 0; --i) std::swap(order_[i], order_[random_() % std::uint64_t(i + 1)]);
  moves_ = Matrix::zeros(size_, position.cols);
  for (Index t = 0; t < position.cols; ++t) {
    for (Index j = 0; j < position.rows; ++j)
      pulls_(j, t) = downhill.cols > 0 ? downhill(j, t) : -landscape_.ridges[j] * position(j, t);
    landscape_.half_precondition(pulls_.column(t));
  }
  const auto tile_at = [&](Index i) -> Tile& { return tiles_[i % length(tiles_)]; };
  for (Index ready = 0; ready < tiles + tiles_ahead; ready += tiles_ahead) {
    check_interrupt();
    const Index gathered = std::clamp<Index>(tiles - ready, 0, tiles_ahead);
    parallel_for(1 + gathered, entry_flops * gathered * tile_rows_ * size_, [&](Index task) {
      if (const Index i = ready + task - 1; task > 0)
        return load(i * tile_rows_, downhill.cols > 0 ? View() : position, tile_at(i));
      for (Index i = std::max<Index>(ready - tiles_ahead, 0); i < std::min(ready, tiles); ++i)
        by_rows() ? step_by_rows(tile_at(i), steps) : step_by_columns(tile_at(i), i + 1 == tiles, steps);
    });
  }
  for (Index t = 0; t < position.cols; ++t) landscape_.half_precondition_transposed(moves_.column(t));
  return std::move(moves_);
}

}  // namespace fastls
