// From files into a store. Every header, name and shape is checked before any element is copied.
#include <algorithm>
#include <deque>

#include "mmap/local_path.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/import_room.hpp"
#include "tools/formats/transfer/member_copy.hpp"
#include "tools/formats/transfer/staging.hpp"

namespace tstore {
namespace formats {
namespace {

/// Throws InvalidArgument if this thread has a transaction open on the store, whose rollback would not undo a commit of
/// our own. A write that changes nothing asks just that.
void check_no_transaction(const Store& store) try { store.update_attrs({}); } catch (const InvalidArgument& error) {
  const std::string_view why = error.what();
  fail<InvalidArgument>("an import is a commit of its own, so it cannot start now: {}", why);
}

std::optional<Store> open_if_any(const Path& path) try {
  return Store::open(path, {.mode = Mode::read});
} catch (const NotFound&) {
  return std::nullopt;
}

/// One array, or those of one group.
std::uint64_t copy_together(const ImportPlan& plan, std::span<const ImportPlan::Array> arrays, Reader& reader,
                            const Transaction& transaction, Meter& meter) {
  const auto& members = reader.contents().members;
  const auto identity = [](const Member& m) { return std::tie(m.name, m.dtype, m.shape, m.skip_reason, m.group); };
  std::unique_ptr<Reader> own_reader;  // Only an array that is copied alone has one.
  std::deque<Region> regions;
  std::vector<std::pair<MemberCopy, Tensor>> copies;
  for (const ImportPlan::Array& array : arrays) {
    if (array.index >= members.size() || identity(members[array.index]) != identity(array.member)) fail_as_changed();
    const Tensor tensor = transaction.tensor(array.name);
    const ImportPlan::Target& target = plan.targets.at(array.name);
    const bool type_is_ours = target.is_new && !plan.options.dtype && plan.options.cast == Cast::checked;
    const bool may_round_label = plan.options.dtype == tensor.dtype() && plan.options.cast == Cast::checked &&
                                 !array.fitting.recoding && may_change_in(array.member, tensor.dtype());
    if (array.fitting.is_needed()) own_reader = fitted(reader, array.index, array.fitting);
    const MemberCopy copy{
        .reader = own_reader ? *own_reader : reader,
        .index = own_reader ? 0 : array.index,
        .region = regions.emplace_back(tensor.info(), array.place),
        .cast = plan.options.cast,
        .is_fresh = true,
        .is_exact = type_is_ours && !array.fitting.recoding && !holds_all(target.dtype, array.member.dtype),
        .label = may_round_label ? &array.member : nullptr};
    if (!array.is_repeat) copies.emplace_back(copy, tensor);
    if (array.is_repeat && !copy.matches(tensor, meter))
      fail<InvalidArgument>(
          "its '{}' differs from the store's, and does not lie along the dimension that grows; leave it out with "
          "--only, choose another with --append-dim, or import the file with --prefix",
          array.name);
  }
  if (copies.empty()) return 0;
  if (!arrays[0].member.group || own_reader) return copies[0].first.run(copies[0].second, meter);
  const Group& group = reader.contents().groups[*arrays[0].member.group];
  std::uint64_t bytes = 0;
  Region(group.shape)
      .for_each_window(group.sweep, std::max<std::int64_t>(window_bytes / group.bytes, 1), [&](const Box& window) {
        for (const auto& [copy, tensor] : copies) bytes += copy.run_window(tensor, window, meter);
      });
  return bytes;
}

std::uint64_t copy_source(const ImportPlan& plan, ImportPlan::Source& source, const Transaction& transaction,
                          Meter& meter) {
  const auto reader = plan.take_reader(source);
  std::uint64_t bytes = 0;
  for (auto first = source.arrays.begin(), end = first; first != source.arrays.end(); first = end) {
    const auto& group = first->member.group;
    end = std::find_if(first + 1, source.arrays.end(), [&](const ImportPlan::Array& next) {
      return !group || next.member.group != group || first->fitting.is_needed() || next.fitting.is_needed();
    });
    bytes += copy_together(plan, {first, end}, *reader, transaction, meter);
  }
  return bytes;
}

Transfer run_import(ImportPlan& plan, const Store& store) {
  check_no_transaction(store);
  Transfer transfer{.names = plan.names};
  store.retry([&](const Transaction& transaction) {
    make_room_for(plan, transaction);
    Meter meter(plan.options.progress, plan.expected_bytes);
    transfer.bytes = 0;
    plan.for_each_source(
        [&](ImportPlan::Source& source) { transfer.bytes += copy_source(plan, source, transaction, meter); });
  });
  return transfer;
}

}  // namespace
}  // namespace formats

Transfer import_files(const Store& store, const std::vector<Path>& files, const ImportOptions& options) {
  formats::ImportPlan plan(store.path(), store, files, options);
  return formats::run_import(plan, store);
}

Transfer import_files(const Path& store, const std::vector<Path>& files, const ImportOptions& options,
                      const OpenOptions& open_options) {
  check_not_url(store);
  formats::ImportPlan plan(store, options.append || options.append_dim ? formats::open_if_any(store) : std::nullopt,
                           files, options);
  Transfer transfer;
  formats::change_or_create_store(store, open_options,
                                  [&](const Store& opened) { transfer = formats::run_import(plan, opened); });
  return transfer;
}

Transfer import_file(const Store& store, const Path& file, const ImportOptions& options) {
  return import_files(store, {file}, options);
}

}  // namespace tstore
