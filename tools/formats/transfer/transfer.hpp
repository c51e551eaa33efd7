// What import and export share with each other and with the command line.
#pragma once

#include "tools/formats/base/stored.hpp"

namespace tstore::formats {

/// Adds up the bytes moved, for a callback that may be empty.
class Meter {
 public:
  Meter(const ProgressCallback& callback, std::uint64_t total) : callback_(callback), total_(total) { add(0); }

  void add(std::uint64_t bytes) {
    done_ += bytes;
    if (callback_) callback_(done_, total_);
  }
  [[nodiscard]] std::uint64_t done() const { return done_; }

 private:
  const ProgressCallback& callback_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
};

}  // namespace tstore::formats
