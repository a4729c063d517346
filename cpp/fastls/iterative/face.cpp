#include "fastls/iterative/face.hpp"

#include <cstring>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/iterative/conjugate_gradients.hpp"
#include "fastls/iterative/matrix_vector.hpp"

namespace fastls {

namespace {

// A forced pivot is no less than this.
constexpr double least_pivot = 1e-14;

// A stale factor is kept if it is large, well conditioned, and of ridges within this ratio of the true ones.
constexpr Index min_stale_size = 256;
constexpr double min_stale_pivot = 1e-4, max_ridge_ratio = 4;
// Factoring anew is quicker than more corrections than one for every so many members, and a few.
constexpr Index members_per_correction = 128, few_corrections = 3;

}  // namespace

Segment::Segment(const Penalty& penalty, double u, double direction)
    : low(penalty.lower), high(penalty.upper) {
  const bool positive = u != 0 ? u > 0 : direction > 0;
  slope = positive ? penalty.threshold : -penalty.threshold;
  if (penalty.threshold > 0) positive ? low = std::max(low, 0.0) : high = std::min(high, 0.0);
}

double Face::weakest_pivot() const {
  double weakest = 1;
  for (Index i = 0; i < size(); ++i) weakest = std::min(weakest, square(storage_(i, i)) / (1 + ridges_[i]));
  return weakest;
}

void Face::reserve(Index count) {
  if (count <= storage_.cols) return;
  Matrix larger(count, count);
  for_each_column(lower(), [&](Index j) { std::copy_n(&storage_(j, j), size() - j, &larger(j, j)); });
  storage_ = std::move(larger);
}

void Face::add(const Indices& newcomers, View gram, const Penalty* penalties, bool insist) {
  const Index old = size(), count = length(newcomers);
  if (count == 0) return;
  if (old + count > storage_.cols) reserve(std::min(gram.cols, with_headroom(old + count)));
  // Apart from the factor, their few rows lie close together.
  const Matrix rows(count, old);
  const View corner = storage_.block(old, old, count, count);
  const Vector floors(count, gram_pivot_noise);
  for_each_column(storage_.block(0, old, old + count, count), [&](Index i) {
    const double* products = gram.column(newcomers[i]);
    for (Index j = 0; j < old; ++j) rows(i, j) = products[members_[j]];
    std::fill_n(corner.column(i), i, 0.0);
    for (Index j = i; j < count; ++j) corner(j, i) = products[newcomers[j]];
    corner(i, i) += penalties[newcomers[i]].ridge;
  });
  if (old > 0) {
    substitute_rows(lower(), rows);
    const Index strip = count > 512 ? 64 : 32;
    parallel_ranges(count, strip, square(count) * old, [&](Index top, Index height) {
      add_product(corner.block(top, 0, height, top + height), -1, rows.row_range(top, height),
                  transposed(rows));
    });
  }
  const double first_pivot = corner(0, 0);
  const Index dependent = cholesky(corner, floors.data(), count);
  if (dependent == count && insist) corner(0, 0) = std::sqrt(std::max(first_pivot, least_pivot));

  Indices taken;
  taken.reserve(count), members_.reserve(storage_.cols), ridges_.reserve(storage_.cols);
  for (Index i = 0; i < count; ++i) {
    if (corner(i, i) == 0) continue;
    taken.push_back(i), members_.push_back(newcomers[i]), ridges_.push_back(penalties[newcomers[i]].ridge);
  }
  for (Index j = 0; j < old; ++j) {
    for (Index i = 0; i < length(taken); ++i) storage_(old + i, j) = rows(taken[i], j);
  }
  for (Index j = 0; j < length(taken) && dependent > 0; ++j) {
    for (Index i = j; i < length(taken); ++i) corner(i, j) = corner(taken[i], taken[j]);
  }
}

void Face::adopt(Indices members, View factor) {
  members_.clear();
  reserve(length(members));
  members_ = std::move(members);
  ridges_.assign(size(), 0.0);
  lower().assign(factor);
}

void Face::remove(Index position, double* solved) {
  if (size() > 256) check_interrupt();
  const Index count = size(), after = count - position - 1;
  Vector spike(&storage_(0, position), &storage_(0, position) + count);
  for (Index j = 0; j < position && after > 0; ++j)
    std::memmove(&storage_(position, j), &storage_(position + 1, j), after * sizeof(double));
  double carried = solved != nullptr ? solved[position] : 0;
  for (Index j = position + 1; j < count; ++j) {
    const double* source = &storage_(j, j);
    double *target = &storage_(j - 1, j - 1), *rest = &spike[j];
    const double radius = std::sqrt(square(source[0]) + square(rest[0]));
    const double cosine = radius > 0 ? source[0] / radius : 1, sine = radius > 0 ? rest[0] / radius : 0;
    const Lanes cosines = Lanes::all(cosine), sines = Lanes::all(sine);
    // From the end, so that the spike's vectors lie where the last column's stores put them.
    Index i = count - j;
    for (; i >= Lanes::width; i -= Lanes::width) {
      const Index at = i - Lanes::width;
      const Lanes a = Lanes::load(source + at), b = Lanes::load(rest + at);
      multiply_add(cosines, a, sines * b).store(target + at);
      subtract_product(sines, a, cosines * b).store(rest + at);
    }
    while (i-- > 0) {
      target[i] = cosine * source[i] + sine * rest[i];
      rest[i] = cosine * rest[i] - sine * source[i];
    }
    if (solved == nullptr) continue;
    solved[j - 1] = cosine * solved[j] + sine * carried;
    carried = cosine * carried - sine * solved[j];
  }
  members_.erase(members_.begin() + position), ridges_.erase(ridges_.begin() + position);
}

void Face::retain(const Array<char>& kept, const Penalty* penalties) {
  // Factoring runs at some 8 times the speed of rotating.
  double rotations = 0, budget = square(size()) * (size() / 48.0 + 4);
  const bool may_be_stale = !worn_ && size() >= min_stale_size && weakest_pivot() >= min_stale_pivot;
  const double ratio = may_be_stale ? max_ridge_ratio : 1;
  for (Index i = 0; i < size(); ++i) {
    const double ridge = penalties[members_[i]].ridge;
    if (!kept[members_[i]]) {
      rotations += double(size()) * double(size() - i);
    } else if (ridge > ratio * ridges_[i] || ridges_[i] > ratio * ridge) {
      rotations = infinity;
    }
  }
  if (rotations > budget) clear();
  worn_ = false;
  for (Index i = size() - 1; i >= 0 && rotations > 0; --i) {
    if (!kept[members_[i]]) remove(i);
  }
}

bool Face::is_stale(const Penalty* penalties) const {
  for (Index i = 0; i < size(); ++i) {
    if (ridges_[i] != penalties[members_[i]].ridge) return true;
  }
  return false;
}

void Face::correct(Vector& solved, const Penalty* penalties, double share) {
  // The Hessian is L (I + L^-1 D L'^-1) L', where D has the changes of the ridges.
  const auto times = [&](const Vector& vector) {
    Vector image = vector;
    substitute_backward(lower(), image.data());
    for (Index i = 0; i < size(); ++i) image[i] *= penalties[members_[i]].ridge - ridges_[i];
    substitute_forward(lower(), image.data());
    add_multiple(image.data(), 1, vector.data(), size());
    return image;
  };
  const Index enough = few_corrections + size() / members_per_correction;
  Approximation found = conjugate_gradients(times, Vector(size()), solved, share, 2 * enough);
  worn_ = found.steps > enough;
  solved = std::move(found.x);
}

void Face::descend(Vector solved, Array<Segment> segments, double* u, double noise) {
  Vector step;
  for (bool blocked = true; blocked && size() > 0;) {
    step.assign(solved.begin(), solved.begin() + size());
    substitute_backward(lower(), step.data());
    const auto room = [&](Index i) { return segments[i].end(step[i]) - u[members_[i]]; };
    double share = 1;
    for (Index i = 0; i < size(); ++i) {
      if (std::abs(room(i)) < share * std::abs(step[i])) share = std::abs(room(i) / step[i]);
    }
    multiply(solved.data(), 1 - share, size());
    blocked = false;
    for (Index i = size() - 1; i >= 0; --i) {
      const double move = share * step[i], left = std::abs(room(i)) * (1 - 4 * epsilon) - std::abs(move);
      const double near = noise / (1 + ridges_[i]), behind = step[i] > 0 ? segments[i].low : segments[i].high;
      double& value = u[members_[i]];
      if (step[i] != 0 && left <= near) {
        value = segments[i].end(step[i]);
      } else if (value += move; share == 1 && std::abs(value - behind) <= near) {
        value = behind;
      } else {
        continue;
      }
      remove(i, solved.data());
      segments.erase(segments.begin() + i);
      blocked = share < 1;
    }
  }
}

}  // namespace fastls
