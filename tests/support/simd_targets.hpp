// Running a test once for each instruction set.
#pragma once

#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <string>

namespace tstore {

/// Calls `test` with the kernels dispatched to each Highway target that was compiled and that this CPU runs.
template <class Test>
void for_each_simd_target(const Test& test) {
  struct RestoreDispatch {
    ~RestoreDispatch() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO("SIMD target ", std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
}

}  // namespace tstore
