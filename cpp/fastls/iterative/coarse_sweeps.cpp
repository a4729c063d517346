#include "fastls/iterative/coarse_sweeps.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/half_words.hpp"

namespace fastls {
namespace {

using namespace half_words;

constexpr Index max_sweeps = 100;
// Where a few plain sweeps have not been enough, longer steps need about half as many.
constexpr Index plain_sweeps = 3;
constexpr double over_relaxation = 1.5;
// The copy serves until optimality is this share of the way that the coefficients have come.
constexpr double coarse_accuracy = 1e-4;

// A line of words holds so many rows: the first half in the upper halves, and the rest in the lower.
constexpr Index line_words = 16, line_rows = 2 * line_words;
// Past this order the copy outgrows the cache, and blocks are long enough for threads to share their moves.
constexpr Index max_cached = 1024, long_block = 4 * line_rows, lines_per_task = 8;

class CoarseSweeps {
 public:
  CoarseSweeps(Subproblem& problem, View gram)
      : problem_(problem),
        gram_(gram),
        lines_(ceil_div(gram.rows, line_rows)),
        storage_(lines_ * line_doubles, gram.cols),
        copied_(gram.cols),
        softness_(gram.cols) {
    const auto used = double(gram.cols - std::count(problem.u.begin(), problem.u.end(), 0.0));
    parallel_ranges(gram.cols, 32, 16 * used * gram.rows, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        if (problem.u[j] != 0 || (4 * used > gram.cols && problem.gain(j) > 0)) copy(j);
      }
    });
    restart();
  }

  /// From the problem's products, which must be those of its coefficients.
  void restart() {
    scale_ = scale_to_one(problem_.optimality()), start_ = problem_.u;
    changes_.assign(lines_ * line_rows, 0.0f);
  }

  void set_curvature(double curvature) {
    curvature_ = curvature;
    // A column of zeros must not answer the copy's rounding.
    for (Index i = 0; i < gram_.cols; ++i)
      softness_[i] = (problem_.objective.design.norm[problem_.columns[i]] > 0) /
                     (curvature + problem_.penalties[i].ridge);
  }

  /// Of the coefficients from those at the restart.
  double distance() const {
    Vector moves = start_;
    add_multiple(moves.data(), -1, problem_.u.data(), gram_.cols);
    return std::sqrt(squared_norm(moves.data(), gram_.cols));
  }

  struct Outcome {
    double violation = 0;           // The worst that it met.
    Index free = 0, crossings = 0;  // Of a kink, either way.
  };

  /// Leaves the problem's products as they were.
  Outcome sweep() {
    Outcome found;
    const Index size = gram_.cols, block = size <= max_cached ? line_rows : long_block;
    const double shrink = 1 / scale_, to_factor = scale_ / (largest * unit);
    const Penalty* penalties = problem_.penalties.data();
    const double *products = problem_.products.data(), *softness = softness_.data(), curvature = curvature_;
    const float* changes = changes_.data();
    double* u = problem_.u.data();
    for (Index first = 0; first < size; first += block) {
      // Only the block's own rows follow each move at once.
      const Index end = std::min(first + block, size), top = first / line_rows,
                  bottom = ceil_div(end, line_rows);
      const std::int32_t* columns[long_block];
      float factors[long_block];
      Index moves = 0;
      for (Index i = first; i < end; ++i) {
        const Penalty& penalty = penalties[i];
        const double product = products[i] - shrink * changes[i], before = u[i];
        if (before == 0 && (std::abs(product) <= penalty.threshold || softness[i] == 0)) continue;
        const double pull = product + curvature * before;
        const double cut = std::min(std::max(pull, -penalty.threshold), penalty.threshold);
        const double next = penalty.clamp((pull - cut) * softness[i]);
        const bool held = penalty.at_kink(next);
        found.free += !held;
        found.violation = std::max(found.violation, penalty.gain(before, product));
        if (std::abs(next - before) * (1 + penalty.ridge) <= 4 * epsilon) continue;
        found.crossings += held != penalty.at_kink(before);
        if (!copied_[i]) copy(i);
        u[i] = next, columns[moves] = words(i), factors[moves] = float((next - before) * to_factor);
        for (Index line = top; line < bottom; ++line)
          add_to_lines<1>(line, columns + moves, factors + moves, 1);
        ++moves;
      }
      if (moves == 0) continue;
      const double flops = block == line_rows ? 0 : 4.0 * size * moves;
      parallel_ranges(lines_, flops < min_parallel_flops ? lines_ : lines_per_task, flops,
                      [&](Index line, Index count) {
                        add_moves(line, std::min(line + count, top), columns, factors, moves);
                        add_moves(std::max(line, bottom), line + count, columns, factors, moves);
                      });
    }
    return found;
  }

 private:
  std::int32_t* words(Index j) const { return reinterpret_cast<std::int32_t*>(storage_.column(j)); }

  void copy(Index j) {
    const auto pack = [](const double* values, std::int32_t* line) FASTLS_INLINE_LAMBDA {
      double scaled[line_rows];
      for (Index k = 0; k < line_rows; k += Lanes::width)
        (smaller(larger(Lanes::load(values + k), Lanes::all(-1)), Lanes::all(1)) * Lanes::all(largest))
            .store(scaled + k);
      for (Index k = 0; k < line_words; ++k) line[k] = word_of(scaled[k], scaled[line_words + k]);
    };
    const double* column = gram_.column(j);
    std::int32_t* target = words(j);
    const Index last = lines_ - 1;
    for (Index line = 0; line < last; ++line) pack(column + line * line_rows, target + line * line_words);
    double rest[line_rows] = {};
    std::copy(column + last * line_rows, column + gram_.rows, rest);
    pack(rest, target + last * line_words);
    copied_[j] = true;
  }

  template <int Lines>
  FASTLS_INLINE void add_to_lines(Index line, const std::int32_t* const* columns, const float* factors,
                                  Index moves) {
    using namespace packets;
    constexpr int vectors = Lines * line_words / width;
    const auto place = [&](int v) {
      return &changes_[line * line_rows + v * width + v * width / line_words * line_words];
    };
    Floats highs[vectors], lows[vectors];
    FASTLS_UNROLL for (int v = 0; v < vectors; ++v) {
      highs[v] = ploadu<Floats>(place(v)), lows[v] = ploadu<Floats>(place(v) + line_words);
    }
    for (Index m = 0; m < moves; ++m) {
      const Floats factor = pset1<Floats>(factors[m]);
      FASTLS_UNROLL for (int v = 0; v < vectors; ++v) {
        const Words both = ploadu<Words>(columns[m] + line * line_words + v * width);
        highs[v] = pmadd(upper(both), factor, highs[v]), lows[v] = pmadd(lower(both), factor, lows[v]);
      }
    }
    FASTLS_UNROLL for (int v = 0; v < vectors; ++v) {
      pstoreu(place(v), highs[v]), pstoreu(place(v) + line_words, lows[v]);
    }
  }

  void add_moves(Index line, Index end, const std::int32_t* const* columns, const float* factors,
                 Index moves) {
    constexpr int together = 4 * width / line_words;
    for (; line + together <= end; line += together) add_to_lines<together>(line, columns, factors, moves);
    for (; line < end; ++line) add_to_lines<1>(line, columns, factors, moves);
  }

  Subproblem& problem_;
  const View gram_;
  const Index lines_;
  const Matrix storage_;
  Array<char> copied_;  // A column is copied when it first moves.
  Vector softness_, start_;
  Array<float> changes_;  // What the products have lost since the restart, times the scale.
  double scale_ = 1, curvature_ = 1;
};

}  // namespace

void sweep_coarsely(Subproblem& problem, View gram, double goal, Tally& tally) {
  CoarseSweeps coarse(problem, gram);
  for (Index sweeps = 0, calm = 0; sweeps < max_sweeps && calm < 3 && !tally.spent(); ++sweeps) {
    if (sweeps == 0 || sweeps == plain_sweeps) coarse.set_curvature(sweeps == 0 ? 1 : 1 / over_relaxation);
    const CoarseSweeps::Outcome found = coarse.sweep();
    tally.record(found.violation);
    if (found.violation <= goal) break;
    calm = found.crossings <= found.free / 512 ? calm + 1 : 0;
    if (found.violation < coarse_accuracy * coarse.distance()) problem.refresh(), coarse.restart();
  }
  problem.refresh();
  tally.amend(problem.optimality());
}

}  // namespace fastls
