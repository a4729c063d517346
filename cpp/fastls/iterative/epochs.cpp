#include "fastls/iterative/epochs.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

// Tiles that are gathered while as many others are stepped through.
constexpr Index tiles_ahead = 6;
// Gathering an entry takes about this many flops' time.
constexpr double entry_flops = 64;

}  // namespace

Epochs::Epochs(const Dataset& data, const Census& census, const Landscape& landscape,
               const DescentOptions& options)
    : landscape_(landscape),
      options_(options),
      design_(landscape.design),
      data_(data),
      order_(present_rows(data, census)),
      random_(options.seed),
      rows_(length(order_)),
      size_(round_up(landscape.size(), Lanes::width)),
      tile_rows_(cached_rows(4 * (size_ + data.y.cols))),
      ridges_(size_),
      velocity_(Matrix::zeros(size_, data.y.cols)),
      slopes_(Matrix::zeros(size_, data.y.cols)),
      pulls_(Matrix::zeros(size_, data.y.cols)) {
  if (by_rows()) tile_rows_ -= tile_rows_ % options.batch_size;
  while (length(tiles_) < std::min(2 * tiles_ahead, ceil_div(rows_, tile_rows_)))
    tiles_.push_back(empty_tile());
  for (Index j = 0; j < design_.ones(); ++j) {
    const double norm = design_.norm[j], scale = scale_for_size(norm > 0 ? norm : std::abs(design_.mean[j]));
    const bool centred = design_.intercept && (landscape.leans.back() == 0 || j >= design_.features);
    scales_.push_back(scale), shifts_.push_back(centred ? design_.mean[j] * scale : 0);
    units_.push_back(reciprocal_or_0(norm * scale));
  }
  // Along an axis this overstates the ridge's curvature, which shortens the move but leaves the optimum.
  for (Index j = 0; j < landscape.size(); ++j) ridges_[j] = landscape.ridges[j] * landscape.rate(j);
}

Epochs::Tile Epochs::empty_tile() const {
  return {Matrix::zeros(size_, tile_rows_), Matrix(tile_rows_, design_.targets)};
}

void Epochs::gather(Rows rows, const double* roots, View turned) const {
  const Index features = design_.features;
  std::optional<View> source = data_.x.columns == nullptr ? as_view(data_.x.transposed()) : std::nullopt;
  if (!source) {
    const Matrix columns(rows.count, features);
    load_block(data_.x, rows, columns);
    load_block(Table::of(columns).transposed(), {0, features}, turned);
  }
  const double *scales = scales_.data(), *shifts = shifts_.data(), *units = units_.data(),
               one = landscape_.leans.back() / std::sqrt(design_.total_weight);
  const Index ahead = 2 + 256 / size_,
              last = rows.count - 1 + std::min(ahead, rows_ - rows.first - rows.count);
  for (Index i = 0; i < rows.count; ++i) {
    double* out = turned.column(i);
    const double *row = source ? source->column(rows[i]) : out,
                 *later = source ? source->column(rows[std::min(i + ahead, last)]) : out;
    const Lanes root = Lanes::all(roots[i]);
    for_each_vector(features, [&](Index j, auto read, auto store) FASTLS_INLINE_LAMBDA {
      prefetch(reinterpret_cast<const char*>(later + j));
      store(out + j,
            multiply_subtract(read(row + j), read(scales + j), read(shifts + j)) * root * read(units + j));
    });
    prefetch(reinterpret_cast<const char*>(later + features));
    out[features] = roots[i] * one;
  }
}

void Epochs::load(Index first, View position, Tile& tile) const {
  const Index features = design_.features, count = tile.count = std::min(tile_rows_, rows_ - first);
  const Rows rows{first, count, order_.data()};
  const View turned = tile.turned.column_range(0, count), residuals = tile.residuals.row_range(0, count);
  Vector roots(count, 1.0);
  for (Index i = 0; i < count && data_.weighted(); ++i)
    roots[i] = std::sqrt(data_.weights[rows[i]] * design_.weight_scale);
  gather(rows, roots.data(), turned);
  if (position.cols == 0) {
    residuals.fill(0);
  } else {
    load_block(data_.y, rows, residuals, &scales_[features], &shifts_[features]);
    for (Index t = 0; t < position.cols; ++t) {
      const double lean = landscape_.target_leans[t] / std::sqrt(design_.total_weight);
      for (Index i = 0; i < count; ++i)
        residuals(i, t) = -(residuals(i, t) * units_[features + t] + lean) * roots[i];
    }
    add_dots(residuals, turned.row_range(0, position.rows), position);
  }
  landscape_.half_precondition_columns(turned);
}

double Epochs::row_curvature() const {
  const Index step = tile_rows_ * tiles_ahead;
  Vector largest(ceil_div(rows_, step));
  parallel_ranges(rows_, step, entry_flops * rows_ * size_, [&](Index first, Index count) {
    Tile tile = empty_tile();
    double most = 0;
    for (Index done = 0; done < count; done += tile.count) {
      load(first + done, {}, tile);
      for (Index i = 0; i < tile.count; ++i)
        most = std::max(most, squared_norm(tile.turned.column(i), size_));
    }
    largest[first / step] = most;
  });
  return *std::max_element(largest.begin(), largest.end()) * double(rows_) / double(options_.batch_size);
}

template <class Slopes>
FASTLS_INLINE void Epochs::take_step(Index target, double step, Index batch_rows, const Slopes& slopes_at) {
  // An automatic step counts every row alike, so a short last batch makes a short step.
  const double each = step / double(options_.step ? batch_rows : options_.batch_size);
  const Lanes gain = Lanes::all(-each * double(rows_)), share = Lanes::all(each * double(batch_rows)),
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

/// Each pass over the moves takes one row's step, and the next row's product with them.
void Epochs::step_singly(const Tile& tile, Index target, double step) {
  double* moves = moves_.column(target);
  const double *pulls = pulls_.column(target), *ridges = ridges_.data(), gain = -step * double(rows_);
  const Lanes share = Lanes::all(step);
  double fitted = dot(tile.turned.data, moves, size_);
  for (Index i = 0, size = size_; i < tile.count; ++i) {
    const double *row = tile.turned.column(i), *next = tile.turned.column(std::min(i + 1, tile.count - 1));
    const Lanes factor = Lanes::all(gain * (tile.residuals(i, target) + fitted));
    Lanes sum = Lanes::zero();
    for (Index j = 0; j < size; j += Lanes::width) {
      const Lanes before = Lanes::load(moves + j),
                  pull = subtract_product(Lanes::load(ridges + j), before, Lanes::load(pulls + j)),
                  after = multiply_add(factor, Lanes::load(row + j), multiply_add(share, pull, before));
      after.store(moves + j), sum += after * Lanes::load(next + j);
    }
    fitted = sum.sum();
  }
}

void Epochs::step_by_rows(const Tile& tile, Index target, double step) {
  if (options_.batch_size == 1 && options_.momentum.value_or(0) == 0) return step_singly(tile, target, step);
  const View turned = tile.turned;
  const double* moves = moves_.column(target);
  for (Index first = 0; first < tile.count; first += options_.batch_size) {
    const Index count = std::min(options_.batch_size, tile.count - first);
    double residuals[2 * line_doubles];
    for (Index i = 0; i < count; ++i) {
      const double* row = turned.column(first + i);
      Lanes sum = Lanes::load(row) * Lanes::load(moves);
      for (Index j = Lanes::width; j < turned.rows; j += Lanes::width)
        sum += Lanes::load(row + j) * Lanes::load(moves + j);
      residuals[i] = tile.residuals(first + i, target) + sum.sum();
    }
    take_step(target, step, count, [&](Index j) FASTLS_INLINE_LAMBDA {
      Lanes sum = Lanes::all(residuals[0]) * Lanes::load(&turned(j, first));
      for (Index i = 1; i < count; ++i)
        sum = multiply_add(Lanes::all(residuals[i]), Lanes::load(&turned(j, first + i)), sum);
      return sum;
    });
  }
}

void Epochs::step_by_products(const Tile& tile, bool is_last, const double* steps) {
  for (Index done = 0; done < tile.count;) {
    const Index count = std::min(options_.batch_size - in_batch_, tile.count - done);
    const View rows = tile.turned.column_range(done, count),
               residuals = tile.residuals.row_range(done, count);
    add_dots(residuals, rows, moves_);
    add_product(slopes_, 1, rows, residuals);
    done += count, in_batch_ += count;
    if (in_batch_ < options_.batch_size && !(is_last && done == tile.count)) continue;
    for (Index t = 0; t < moves_.cols; ++t) {
      if (steps[t] > 0)
        take_step(t, steps[t], in_batch_, [&](Index j) { return Lanes::load(&slopes_(j, t)); });
    }
    slopes_.fill(0), in_batch_ = 0;
  }
}

void Epochs::stop_carrying_momentum(Index target) {
  velocity_.column_range(target, 1).fill(0);
  if (std::count(spending_.begin(), spending_.end(), target) == 0) spending_.push_back(target);
}

/// After k steps s along a curvature c, the speed is at most min(k s c, sqrt(s c)) times the distance from
/// the optimum, less what friction has taken.
double Epochs::longest_step_to_spend() const {
  constexpr double max_overshoot = 2.5;
  const double steps = double(batches()), friction = 1 - *options_.momentum,
               speed = max_overshoot * friction * std::exp(steps * friction / 2) / *options_.momentum,
               reach = std::max(speed / steps, square(speed));
  return reach < friction ? reach / landscape_.steepest_curvature() : infinity;
}

Matrix Epochs::run(View position, const double* steps, View downhill) {
  const Index tiles = ceil_div(rows_, tile_rows_);
  // std::shuffle differs between standard libraries.
  for (Index i = rows_ - 1; i > 0; --i) std::swap(order_[i], order_[random_() % std::uint64_t(i + 1)]);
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
      for (Index i = std::max<Index>(ready - tiles_ahead, 0); i < std::min(ready, tiles); ++i) {
        if (!by_rows()) step_by_products(tile_at(i), i + 1 == tiles, steps);
        for (Index t = 0; t < position.cols && by_rows(); ++t) {
          if (steps[t] > 0) step_by_rows(tile_at(i), t, steps[t]);
        }
      }
    });
  }
  for (const Index t : spending_) {
    add_multiple(moves_.column(t), *options_.momentum / (1 - *options_.momentum), velocity_.column(t), size_);
    velocity_.column_range(t, 1).fill(0);
  }
  for (Index t = 0; t < position.cols; ++t) landscape_.half_precondition_transposed(moves_.column(t));
  return std::move(moves_);
}

}  // namespace fastls
