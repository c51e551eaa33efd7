// Compiles only while any member of the public options can be left out without a warning from -Wextra.
#include <tstore/formats.hpp>
#include <tstore/repair.hpp>
#include <tstore/workspace.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace tstore::testing {

void leave_out_options() {
  [[maybe_unused]] const std::tuple all{OpenOptions{.mode = Mode::read},
                                        CreateOptions{.constant = true},
                                        ReadOptions{.cast = Cast::checked},
                                        WriteOptions{.skip_equal = true},
                                        CopyOptions{.constant = true},
                                        TagOptions{.overwrite = true},
                                        TransactionOptions{.mapped = Mapped::skip},
                                        AppenderOptions{.buffer_bytes = 1},
                                        ReduceOptions{.keepdims = true},
                                        PushOptions{.force = true},
                                        PullOptions{.force = true},
                                        GcOptions{.now = true},
                                        RepairOptions{.dry_run = true},
                                        CsvOptions{.columns = true},
                                        RawOptions{.offset = 1},
                                        ImportOptions{.append = true},
                                        FileLayout{.keeps_chunks = true},
                                        ExportOptions{.force = true},
                                        WorkspaceOptions{.initial_size = 1},
                                        View::Memory{.writable = true},
                                        Slice{.step = 2}};
}

}  // namespace tstore::testing

#pragma GCC diagnostic pop
