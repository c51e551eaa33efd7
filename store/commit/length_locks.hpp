// The per-tensor locks under which appends, resizes and freezes take turns.
#pragma once

#include "store/runtime/connection.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

/// Holds every lock that it takes until it is destroyed.
class LengthLocks {
 public:
  /// Does nothing if it has the lock already. Throws Busy after the connection's timeout, or much sooner Conflict if it
  /// holds another, since two transactions could then be waiting for each other.
  void acquire(Connection& connection, const Descriptor& tensor);
  /// Returns whether it has the lock.
  bool try_acquire(SharedStore& store, Id tensor);
  /// If acquire() has thrown Conflict, gives up all the others, waits for that one, and returns true.
  bool wait_for_refused(Connection& connection);

 private:
  std::map<Id, Lock> locks_;
  std::optional<Descriptor> refused_;
};

}  // namespace tstore
