#include "fastls/factor/secular.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

// Five is usual. Beside a tiny z a step may only halve the error.
constexpr int max_steps = 200;
// Steps converge quadratically, so one this small leaves nothing.
constexpr double last_step = 1e-9;

FASTLS_INLINE Lanes difference_of_squares(Lanes a, Lanes b) { return (a - b) * (a + b); }

}  // namespace

Secular::Secular(const Vector& d, const Vector& z, const Vector& rising)
    : d_(d), z_(z), rising_(rising), found_(length(d), 3) {
  const Index size = length(d), step = 4 * line_doubles;
  parallel_ranges(size, step, 200 * square(size), [&](Index first, Index count) {
    for (Index i = 0; i < count; i += Lanes::width) find_roots(first + i);
  });
  parallel_ranges(size, step, 30 * square(size), [&](Index first, Index count) {
    for (Index i = 0; i < count; i += Lanes::width) refit_z(first + i);
  });
}

/// One root per lane. Each step solves a model with only the two nearest poles, weighted to match the slopes
/// of the terms on either side.
void Secular::find_roots(Index first) {
  const Index size = length(d_);
  double below[Lanes::width], above[Lanes::width], gaps[Lanes::width];
  // The last root is within half of this.
  const double last_gap = 4 * squared_norm(z_.data(), size);
  for (int lane = 0; lane < Lanes::width; ++lane) {
    const Index i = std::min(first + lane, size - 1);
    below[lane] = rising_[i], above[lane] = rising_[std::min(i + 1, size - 1)];
    gaps[lane] = i + 1 < size ? (above[lane] - below[lane]) * (above[lane] + below[lane]) : last_gap;
  }
  const Lanes zero = Lanes::zero(), half = Lanes::all(0.5);
  Lanes origin = Lanes::load(below), gap = Lanes::load(gaps), x = half * gap, low = zero, high = gap;
  Lanes searching = zero == zero;
  for (int step = 0; step < max_steps && searching.any(); ++step) {
    Lanes f = Lanes::all(1), terms = f, left_slope = zero, right_slope = zero;
    for (Index j = 0; j < size; ++j) {
      const Lanes z = Lanes::all(z_[j]), distance = difference_of_squares(Lanes::all(d_[j]), origin) - x;
      const Lanes ratio = z / distance, slope = ratio * ratio, on_left = (distance < zero) & slope;
      f += z * ratio, terms += magnitude(z * ratio);
      left_slope += on_left, right_slope += slope - on_left;
    }
    const Lanes is_short = f < zero;
    if (step == 0) {
      origin = Lanes::select(is_short, Lanes::load(above), origin);
      x = Lanes::select(is_short, -x, x), gap = Lanes::select(is_short, -gap, gap);
      low = smaller(gap, zero), high = larger(gap, zero);
    }
    low = Lanes::select(is_short, x, low), high = Lanes::select(is_short, high, x);

    const Lanes near = x * Lanes::select(zero < gap, left_slope, right_slope),
                far = (gap - x) * Lanes::select(zero < gap, right_slope, left_slope);
    // The model's root solves c x^2 - a x + b = 0.
    const Lanes a = gap * (f + near) + x * (near - far), twice_b = Lanes::all(2) * x * near * gap,
                twice_c = Lanes::all(2) * (f + near - far);
    const Lanes root = square_root(magnitude(a * a - twice_b * twice_c));
    const Lanes next =
        Lanes::select(zero < a, twice_b, a - root) / Lanes::select(zero < a, a + root, twice_c);

    const Lanes is_last = magnitude(next - x) < Lanes::all(last_step) * magnitude(x);
    const Lanes goes_on = Lanes::select(is_last, zero, Lanes::all(4 * epsilon) * terms < magnitude(f));
    const Lanes guarded = Lanes::select((low < next) & (next < high), next, half * (low + high));
    x = Lanes::select(searching, Lanes::select(is_last, next, Lanes::select(goes_on, guarded, x)), x);
    searching = searching & goes_on;
  }
  origin.store(origins_ + first), x.store(offsets_ + first);
}

/// Loewner's formula.
void Secular::refit_z(Index first) {
  const Index size = length(d_), count = std::min<Index>(Lanes::width, size - first);
  const Lanes d = Lanes::load_first(&d_[first], count), zero = Lanes::zero();
  Lanes product = Lanes::all(1);
  for (Index i = 0; i < size; ++i) {
    const Lanes to_root = difference_of_squares(Lanes::all(origins_[i]), d) + Lanes::all(offsets_[i]),
                to_pole = difference_of_squares(Lanes::all(rising_[i]), d);
    product = product * (to_root / Lanes::select(to_pole == zero, Lanes::all(1), to_pole));
  }
  const Lanes z = square_root(magnitude(product));
  Lanes::select(Lanes::load_first(&z_[first], count) < zero, -z, z).store(refitted_ + first);
}

double Secular::value(Index i) const { return std::sqrt(square(origins_[i]) + offsets_[i]); }

void Secular::vectors(Index i, double* u, double* v) const {
  const Index size = length(d_);
  const Lanes origin = Lanes::all(origins_[i]), offset = Lanes::all(offsets_[i]);
  Lanes u_squares = Lanes::zero(), v_squares = Lanes::zero();
  for_each_vector(size, [&](Index j, auto load, auto) {
    const Lanes d = load(&d_[j]), right = load(refitted_ + j) / (difference_of_squares(d, origin) - offset);
    right.store(v + j);
    u_squares = multiply_add(d * right, d * right, u_squares),
    v_squares = multiply_add(right, right, v_squares);
  });
  const Lanes u_scale = Lanes::all(1 / std::sqrt(1 + u_squares.sum())),
              v_scale = Lanes::all(1 / std::sqrt(v_squares.sum()));
  for_each_vector(size, [&](Index j, auto load, auto) {
    const Lanes d = load(&d_[j]), right = Lanes::load(v + j);
    if (u != nullptr) (u_scale * Lanes::select(d == Lanes::zero(), Lanes::all(-1), d * right)).store(u + j);
    (v_scale * right).store(v + j);
  });
}

}  // namespace fastls
