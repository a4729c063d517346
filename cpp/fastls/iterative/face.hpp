/// The coefficients that are free to move, with the Cholesky factor of their Hessian.
#pragma once

#include "fastls/iterative/penalty.hpp"

namespace fastls {

/// The stretch between two kinks on which a coefficient moves, and its penalty's slope there.
struct Segment {
  /// `direction` decides the side where u is 0.
  Segment(const Penalty& penalty, double u, double direction);
  double end(double direction) const { return direction > 0 ? high : low; }

  double low, high, slope;
};

/// The order to allocate for a square that may grow. Fresh pages are slow, so a large one gets less to spare.
inline Index with_headroom(Index order) { return order + 16 + std::min<Index>(order / 2, 128 + order / 16); }

class Face {
 public:
  Index size() const { return length(members_); }
  /// Places in the working set, in the factor's order.
  const Indices& members() const { return members_; }
  View lower() const { return storage_.block(0, 0, size(), size()); }
  /// The least share of a member's curvature that those before it leave.
  double weakest_pivot() const;

  /// Extends the factor, in size^2 flops for each newcomer, leaving out those that depend on others. If
  /// all do and `insist` is set, the first is taken as nearly independent: the next step then runs
  /// along the direction that leaves the fit as it is, until some coefficient meets a kink.
  void add(const Indices& newcomers, View gram, const Penalty* penalties, bool insist);
  void clear() { members_.clear(), ridges_.clear(); }
  /// Takes a factor that was found in another way.
  void adopt(Indices members, View lower);
  /// Rotates the factor back into a triangle, and with it `solved`, L^-1 of some vector, if not null.
  void remove(Index position, double* solved = nullptr);
  /// Removes the members whose entry of `kept` is 0, or all if starting anew is quicker. So it does if
  /// a ridge has changed, unless `correct` can make up for that in less time.
  void retain(const Array<char>& kept, const Penalty* penalties);

  /// Whether the factor is of other ridges than these.
  bool is_stale(const Penalty* penalties) const;
  /// Changes `solved` so that a stale factor takes the Newton step of these ridges, all but `share` of it.
  void correct(Vector& solved, const Penalty* penalties, double share);

  /// Takes Newton steps to the minimum over the face. A member that meets the end of its segment
  /// stays there and leaves. `solved` is L^-1 of the negative gradient. Ends closer than `noise` are met.
  void descend(Vector solved, Array<Segment> segments, double* u, double noise);

 private:
  void reserve(Index count);

  Indices members_;
  Vector ridges_;
  Matrix storage_;
  bool worn_ = false;
};

}  // namespace fastls
