#include "fastls/iterative/row_design.hpp"

#include <optional>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/tile_passes.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

// Centring after a product, and not before it, loses this factor of its accuracy at most.
constexpr double max_mean_over_deviation = 100;

class RowDesign final : public Design {
 public:
  RowDesign(const Dataset& data, const Census& census, bool with_gram) : packer_(with_ones(data), census) {
    rows = data.rows.count, entries = double(rows) * double(data.x.cols);
    with_gram ? describe_with_gram(*this, correlations_of(data, census), data.intercept)
              : survey(data.intercept);
    Coordinates& coordinates = packer_.coordinates;
    units_.resize(ones() + 1);
    for (Index j = 0; j < ones(); ++j) {
      double& scale = coordinates.scale[j + 1];
      const double size = norm[j] > 0 ? norm[j] : std::abs(mean[j]);
      scale = scale_for_size(size);
      coordinates.shift[j + 1] = intercept ? mean[j] * scale : 0;
      units_[j] = reciprocal_or_0(norm[j] * scale);
    }
    units_[ones()] = 1 / std::sqrt(total_weight);
    in_place_ = view_in_place();
    combines_in_place_ = in_place_.data != nullptr && !data.weighted();
    // A residual can be far smaller than its terms, and has no digits to spare for a large mean.
    for (Index j = 0; j < features && intercept; ++j)
      combines_in_place_ &= norm[j] == 0 || std::abs(mean[j]) <= 2 * deviation[j];
  }

  void load(Subset columns, Index first_row, View out) const override {
    const Selection selection(*this, columns);
    selection.packer().pack(packer_.stripe(first_row, out.rows), selection.first, out);
    for (Index j = 0; j < out.cols; ++j) multiply(out.column(j), units_[columns[j]], out.rows);
  }

  void add_combinations(Subset set, View coefficients, View out) const override {
    const Matrix scaled = Matrix::copy_of(coefficients);
    scale_rows(scaled, set);
    const bool picks_from_rows = lies_by_rows(packer_.data.x) && 12 * set.count < features;
    if (out.cols == 1 && combines_in_place_ && !picks_from_rows)
      return combine_in_place(set, scaled.data, out.data);
    const Selection selection(*this, set);
    const Packer& packer = selection.packer();
    const Index step = lies_by_rows(packer.data.x) ? std::clamp<Index>(round_up(rows / 32, 8), 16, 64)
                                                   : std::clamp<Index>(round_up(rows / 4, 32), 128, 2048);
    parallel_ranges(rows, step, (16.0 + 2 * out.cols) * rows * set.count, [&](Index first, Index count) {
      for_each_tile(packer, packer.stripe(first, count), selection.first, set.count, [&](Index j, View tile) {
        add_product(out.row_range(first, count), 1, tile, scaled.row_range(j, tile.cols));
      });
    });
  }

  void correlate(Subset set, View vectors, View out) const override {
    if (set.list == nullptr && in_place_.data != nullptr) {
      correlate_in_place(set, vectors, out);
    } else {
      const Selection selection(*this, set);
      const Packer& packer = selection.packer();
      sum_over_tiles(packer, out, [&](const Stripe& stripe, Index first, View sums) {
        for_each_tile(packer, stripe, selection.first + first, sums.rows, [&](Index j, View tile) {
          add_dots(sums.row_range(j, tile.cols), tile, vectors.row_range(stripe.first, stripe.count));
        });
      });
    }
    scale_rows(out, set);
  }

  void products(Subset set, Index known, View out) const override {
    if (has_gram()) return Design::products(set, known, out);
    const Selection selection(*this, set);
    const Index added = out.rows;
    const Chunks chunks(rows, set.count > 128 ? 512 : 256, (16.0 + added) * rows * set.count,
                        rows / (16 * set.count + 1));
    add_over_chunks(chunks, out, [&](Index chunk, View part) {
      const Matrix storage(chunks.stripe_rows(), set.count);
      chunks.for_each_stripe(packer_, chunk, [&](const Stripe& stripe) {
        const View tile = storage.row_range(0, stripe.height), fresh = tile.column_range(known, added);
        parallel_ranges(
            set.count,
            lies_by_rows(packer_.data.x) ? std::clamp<Index>(round_up(set.count / thread_count(), 8), 16, 256)
                                         : 32,
            16.0 * tile.rows * set.count, [&](Index j, Index width) {
              selection.packer().pack(stripe, selection.first + j, storage.column_range(j, width));
            });
        constexpr Index band = 96;
        const Index step = known > 32 * band ? band : band / 2, across = ceil_div(known, step);
        // The first task, which is the longest, has loops of its own.
        parallel_for(1 + across * ceil_div(added, band), 2.0 * tile.rows * added * known, [&](Index task) {
          if (task == 0) return add_gram(part.column_range(known, added), fresh);
          const Index i = (task - 1) / across * band, j = (task - 1) % across * step;
          const View block = part.block(i, j, std::min(band, added - i), std::min(step, known - j));
          add_dots(block, fresh.column_range(i, block.rows), tile.column_range(j, block.cols));
        });
      });
    });
    Vector row_units(added);
    for (Index i = 0; i < added; ++i) row_units[i] = units_[set[known + i]];
    for_each_column(out, [&](Index j) {
      const double unit = units_[set[j]];
      for (Index i = 0; i < added; ++i) out(i, j) = out(i, j) * row_units[i] * unit;
    });
  }

 private:
  /// A packer that has some of the design's columns side by side, from its tile column `first` on.
  class Selection {
   public:
    Selection(const RowDesign& design, Subset set) : whole_(design.packer_) {
      if (set.list == nullptr && set.first + set.count <= design.ones()) {
        first += set.first;
        return;
      }
      static constexpr double one = 1;
      const Column ones{reinterpret_cast<const char*>(&one)};
      for (Index j = 0; j < set.count; ++j)
        columns_.push_back(set[j] == design.ones() ? ones : whole_.source(set[j] + 1));
      // Made with no columns, it does not read them to choose shifts of its own.
      Dataset data = whole_.data;
      data.x.cols = data.y.cols = 0;
      Coordinates& coordinates = part_.emplace(data, whole_.census).coordinates;
      part_->data.x = {nullptr, data.x.rows, set.count, 0, 0, Dtype::float64, columns_.data()};
      coordinates.predictors += set.count;
      coordinates.scale.resize(coordinates.predictors), coordinates.shift.resize(coordinates.predictors);
      for (Index j = 0; j < set.count; ++j) {
        const Index source = set[j] == design.ones() ? 0 : set[j] + 1;
        coordinates.scale[j + 1] = whole_.coordinates.scale[source];
        coordinates.shift[j + 1] = whole_.coordinates.shift[source];
      }
    }
    const Packer& packer() const { return part_ ? *part_ : whole_; }

    Index first = 1;

   private:
    const Packer& whole_;
    Array<Column> columns_;
    std::optional<Packer> part_;
  };

  void scale_rows(View matrix, Subset set) const {
    parallel_ranges(matrix.rows, 1024, 8.0 * matrix.rows * matrix.cols, [&](Index first, Index count) {
      for (Index t = 0; t < matrix.cols; ++t) {
        for (Index j = first; j < first + count; ++j) matrix(j, t) *= units_[set[j]];
      }
    });
  }

  /// For each tile column: its products with the ones, with each target and with itself.
  Matrix first_products() const {
    const Index predictors = packer_.coordinates.predictors, count = packer_.coordinates.targets;
    const Matrix probes(rows, 1 + count);
    parallel_ranges(rows, 4096, 16.0 * rows * probes.cols, [&](Index first, Index size) {
      const Stripe stripe = packer_.stripe(first, size);
      packer_.pack(stripe, 0, probes.block(first, 0, size, 1));
      packer_.pack(stripe, predictors, probes.block(first, 1, size, count));
    });
    Matrix total(predictors + count, count + 2);
    sum_over_tiles(packer_, total, [&](const Stripe& stripe, Index first, View sums) {
      for_each_tile(packer_, stripe, first, sums.rows, [&](Index j, View tile) {
        add_dots(sums.block(j, 0, tile.cols, probes.cols), tile,
                 probes.row_range(stripe.first, stripe.count));
        for (Index i = 0; i < tile.cols; ++i)
          sums(j + i, probes.cols) += squared_norm(tile.column(i), tile.rows);
      });
    });
    return total;
  }

  void survey(bool has_intercept) {
    Matrix sums;
    Vector squares;
    int passes = 0;
    do {
      sums = first_products();
      squares.assign(sums.column(sums.cols - 1), sums.column(sums.cols - 1) + sums.rows);
    } while (adjust(packer_, sums.data, squares, ++passes));
    const Spreads spreads(packer_.coordinates, sums.data, squares.data(), packer_.census.present);
    const Uncentring uncentred = describe(*this, spreads, has_intercept);
    const auto unit = [&](Index j) {
      return reciprocal_or_0(spreads.norm[j] * packer_.coordinates.scale[j + 1]);
    };
    correlations = Matrix(features, targets);
    for (Index t = 0; t < targets; ++t) {
      const double level = sums(1 + features + t, 0) / total_weight, target_unit = unit(features + t);
      for (Index j = 0; j < features; ++j) {
        const double centred = sums(1 + j, 1 + t) - level * sums(1 + j, 0);
        correlations(j, t) = uncentred(j, features + t, centred * unit(j) * target_unit);
      }
    }
  }

  /// X, or X' if it lies by rows, where products can read it without the packer. Otherwise empty.
  View view_in_place() const {
    const Dataset& data = packer_.data;
    const std::optional<View> whole = as_view(lies_by_rows(data.x) ? data.x.transposed() : data.x);
    const auto& dropped = packer_.census.dropped;
    if (!whole || data.rows.list != nullptr || std::count(dropped.begin(), dropped.end(), 1) > 0) return {};
    for (Index j = 0; j < features; ++j) {
      const bool far = intercept && norm[j] > 0 && std::abs(mean[j]) > max_mean_over_deviation * deviation[j];
      if (far || packer_.coordinates.scale[j + 1] != 1) return {};
    }
    return lies_by_rows(data.x) ? whole->column_range(data.rows.first, rows)
                                : whole->row_range(data.rows.first, rows);
  }

  void combine_in_place(Subset set, double* factors, double* out) const {
    if (lies_by_rows(packer_.data.x)) {
      Vector dense(features);
      for (Index j = 0; j < set.count; ++j) dense[set[j]] = factors[j];
      add_column_dots(out, in_place_, dense.data());
    } else {
      Sparse negated;
      for (Index j = 0; j < set.count; ++j) negated.add(set[j], -factors[j]);
      subtract_columns(out, in_place_, negated);
    }
    double level = 0;
    for (Index j = 0; j < set.count; ++j) level += factors[j] * mean[set[j]];
    for (Index i = 0; i < rows && intercept; ++i) out[i] -= level;
  }

  void correlate_in_place(Subset set, View vectors, View out) const {
    const Matrix weighted = Matrix::copy_of(vectors);
    if (const Stripe all_rows = packer_.stripe(0, rows); all_rows.weighted()) {
      for (Index t = 0; t < out.cols; ++t) {
        for (Index i = 0; i < rows; ++i) weighted(i, t) *= all_rows.roots()[i];
      }
    }
    const bool by_rows = lies_by_rows(packer_.data.x);
    sum_over_tiles(packer_, out, [&](const Stripe& stripe, Index first, View sums) {
      const Index column = set.first + first;
      if (!by_rows) {
        return add_dots(sums, in_place_.block(stripe.first, column, stripe.count, sums.rows),
                        weighted.row_range(stripe.first, stripe.count));
      }
      // The processor fetches ahead for only so many rows at once.
      constexpr Index streams = 8;
      for (Index i = stripe.first, end = i + stripe.count; i < end; i += streams) {
        const Index count = std::min(streams, end - i);
        add_product(sums, 1, in_place_.block(column, i, sums.rows, count), weighted.row_range(i, count));
      }
    });
    for (Index t = 0; t < out.cols && intercept; ++t) {
      double total = 0;
      for (Index i = 0; i < rows; ++i) total += weighted(i, t);
      add_multiple(out.column(t), -total, &mean[set.first], set.count);
    }
  }

  Packer packer_;
  Vector units_;  // What takes a packed column to norm 1.
  View in_place_;
  bool combines_in_place_ = false;
};

}  // namespace

std::unique_ptr<Design> row_design(const Dataset& data, const Census& census, bool with_gram) {
  return std::make_unique<RowDesign>(data, census, with_gram);
}

}  // namespace fastls
