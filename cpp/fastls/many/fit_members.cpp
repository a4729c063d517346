#include "fastls/many/fit_members.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/many/holes.hpp"

namespace fastls {
namespace {

// Iterative methods take at least this many times as long as a direct one.
constexpr double iterative_cost = 8;

/// The members from the largest to the smallest, so that the last tasks are short and lanes get equals.
class Queue {
 public:
  explicit Queue(const Members& members) : stack_size_(members.stack_size()), count_(members.count()) {
    if (members.groups != nullptr) groups_ = members.groups->largest_first();
  }
  Index count() const { return count_; }
  Index operator[](Index place) const {
    if (groups_.empty()) return place;
    return stack_size_ == 1 ? groups_[place]
                            : groups_[place / stack_size_] * stack_size_ + place % stack_size_;
  }

  /// The first place from `first` on whose member fails a test that the larger ones pass.
  template <class Test>
  Index end_of(Index first, const Test& passes) const {
    for (Index end = count_; first < end;) {
      const Index middle = first + (end - first) / 2;
      passes((*this)[middle]) ? first = middle + 1 : end = middle;
    }
    return first;
  }

 private:
  Index stack_size_, count_;
  Indices groups_;
};

void fit_all(const Members& members, const Options& options, Fits& fits) {
  const Dataset& data = members.data;
  const Queue queue(members);
  const double effort = options.is_iterative() ? iterative_cost : 1;
  const auto flops = [&](Index member) {
    return fit_flops(members.place(member).rows.count, data.x.cols, data.y.cols);
  };
  const auto fit = [&](Index place) { fit_member(members[queue[place]], options, queue[place], fits); };
  const double total = fit_flops(data.rows.count, data.x.cols, data.y.cols) * members.stack_size() +
                       fit_flops(0, 0, 0) * queue.count();

  const Index end = queue.count();
  const Index large =
      queue.end_of(0, [&](Index member) { return deserves_all_threads(flops(member), total); });
  const Index medium =
      queue.end_of(large, [&](Index member) { return effort * flops(member) > min_parallel_flops; });
  for (Index place = 0; place < large; ++place) fit(place);
  parallel_for(medium - large, effort * total, [&](Index i) { fit(large + i); });
  parallel_ranges(end - medium, 16, effort * total, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) fit(medium + i);
  });
}

}  // namespace

void fit_members(const Members& members, const Options& options, Fits& fits) {
  try {
    fit_all(members, options, fits);
  } catch (const BadValue&) {
    throw_first_bad_value(members.data);
    throw;
  }
}

}  // namespace fastls
