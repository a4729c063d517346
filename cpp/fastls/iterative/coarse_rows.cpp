#include "fastls/iterative/coarse_rows.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/half_words.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

using namespace half_words;

// Rows are multiplied so many at a time.
constexpr int together = 4;

double largest_magnitude(const double* values, Index count) {
  Lanes found = Lanes::zero();
  for_each_vector(count,
                  [&](Index i, auto load, auto) { found = larger(magnitude(load(values + i)), found); });
  return found.largest();
}

}  // namespace

CoarseRows::CoarseRows(const Design& design)
    : words_(round_up(ceil_div(design.features, 2), 2 * line_doubles)),
      storage_(words_ / 2, round_up(design.rows, together)),
      units_(storage_.cols) {
  storage_.column_range(design.rows, storage_.cols - design.rows).fill(0);
  constexpr Index cached_entries = 96 * 1024, stripes_per_task = 4;
  const Index stripe = round_up(std::clamp<Index>(cached_entries / design.features, 64, 128), line_doubles);
  const Index step = stripe * std::clamp<Index>(design.rows / (64 * stripe), 1, stripes_per_task);
  parallel_ranges(design.rows, step, 32 * design.entries, [&](Index top, Index height) {
    const Matrix tile(stripe, design.features), turned = Matrix::zeros(2 * words_, line_doubles);
    for (Index first = top; first < top + height; first += stripe) {
      const View loaded = tile.row_range(0, std::min(stripe, top + height - first));
      design.load(design.all(), first, loaded);
      for (Index i = 0; i < loaded.rows; i += line_doubles) {
        const View few = loaded.row_range(i, std::min(line_doubles, loaded.rows - i));
        load_block(Table::of(few).transposed(), {0, few.cols}, turned);
        for (Index k = 0; k < few.rows; ++k) {
          std::fill(turned.column(k) + few.cols, turned.column(k) + turned.rows, 0.0);
          set_row(first + i + k, turned.column(k));
        }
      }
    }
  });
}

void CoarseRows::set_row(Index i, const double* values) {
  // Columns have norm 1, so a smaller row adds nothing that a float could hold.
  constexpr double negligible = 1e-9;
  const double size = largest_magnitude(values, 2 * words_), scale = size > negligible ? largest / size : 0;
  units_[i] = scale > 0 ? 1 / (scale * unit) : 0;
  std::int32_t* words = row(i);
  for (Index k = 0, count = words_; k < count; ++k)
    words[k] = word_of(values[k] * scale, values[count + k] * scale);
}

void CoarseRows::add_rows(Index first, const float* v, float* sums) const {
  using namespace packets;
  const Index count = words_;
  const std::int32_t* rows[together];
  Floats highs[together], lows[together];
  FASTLS_UNROLL for (int r = 0; r < together; ++r) rows[r] = row(first + r),
                                                   highs[r] = lows[r] = pset1<Floats>(0);
  for (Index k = 0; k < count; k += width) {
    const Floats high = ploadu<Floats>(v + k), low = ploadu<Floats>(v + count + k);
    FASTLS_UNROLL for (int r = 0; r < together; ++r) {
      const Words words = ploadu<Words>(rows[r] + k);
      highs[r] = pmadd(upper(words), high, highs[r]), lows[r] = pmadd(lower(words), low, lows[r]);
    }
  }
  Floats fitted[together];
  FASTLS_UNROLL for (int r = 0; r < together; ++r) fitted[r] =
      pset1<Floats>(float(predux(padd(highs[r], lows[r])) * square(units_[first + r])));
  const Index ahead = together * storage_.stride * Index(sizeof(double));
  for (Index k = 0; k < count; k += width) {
    Floats high = ploadu<Floats>(sums + k), low = ploadu<Floats>(sums + count + k);
    FASTLS_UNROLL for (int r = 0; r < together; ++r) {
      prefetch(reinterpret_cast<const char*>(rows[r] + k) + ahead);
      const Words words = ploadu<Words>(rows[r] + k);
      high = pmadd(upper(words), fitted[r], high), low = pmadd(lower(words), fitted[r], low);
    }
    pstoreu(sums + k, high), pstoreu(sums + count + k, low);
  }
}

Vector CoarseRows::normal_product(const Vector& v) const {
  Vector result(v.size());
  const double size = largest_magnitude(v.data(), length(v));
  if (!(size > 0)) return result;
  Array<float> scaled(2 * words_);
  for (Index j = 0; j < length(v); ++j) scaled[j] = float(v[j] / size);
  const Index groups = storage_.cols / together, parts = std::clamp<Index>(groups / 16, 2, 64) / 2 * 2;
  Array<Array<float>> sums(parts);
  parallel_for(parts, 16.0 * words_ * storage_.cols, [&](Index part) {
    sums[part].resize(scaled.size());
    for (Index group = groups * part / parts; group < groups * (part + 1) / parts; ++group)
      add_rows(group * together, scaled.data(), sums[part].data());
  });
  parallel_ranges(length(v), 512, 8.0 * parts * length(v), [&](Index first, Index count) {
    for (const Array<float>& part : sums) {
      for (Index j = first; j < first + count; ++j) result[j] += size * part[j];
    }
  });
  return result;
}

}  // namespace fastls
