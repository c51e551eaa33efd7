// The commands that write: to a store, or to a file.
#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "mmap/base/text.hpp"
#include "tools/cli/literals.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/base/cell_windows.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/csv/names.hpp"
#include "tools/formats/transfer/staging.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore::cli {
namespace {

/// Sets what the command line gives, and leaves the library's defaults for the rest.
template <class Options>
void apply_storage_options(const Arguments& arguments, Options& options) {
  if (arguments.storage == Storage::mapped && (arguments.chunks || arguments.codec)) {
    fail<UsageError>("mapped storage has no --chunks or --codec");
  }
  const auto apply = [](const auto& given, auto& option) {
    if (given) option = *given;  // NOLINT(bugprone-optional-value-conversion): only some options are optional.
  };
  apply(arguments.storage, options.storage);
  apply(arguments.chunks, options.chunks);
  apply(arguments.codec, options.codec);
  options.constant = arguments.constant;
  options.overwrite = arguments.overwrite;
}

/// A header and text go out as they are, so on a terminal they must be harmless.
void check_printable(const Tensor& tensor, const Selection& slice) {
  if (tensor.dtype() == DType::text) {
    formats::for_each_cell_window(
        Ragged(tensor), formats::Region(tensor.info(), slice), [&](const Box&, const RaggedArray& cells) {
          for (std::int64_t i = 0; i < cells.size(); ++i) {
            if (const std::string_view text = cells.text(i).value_or(""); escape_unprintable(text) != text)
              fail<InvalidArgument>("standard output is a terminal, and '{}' has unprintable characters; redirect it",
                                    tensor.name());
          }
        });
  }
  const auto json = tensor.attr(formats::columns_key);
  for (const std::string& name :
       formats::csv::names_from_json(json.value_or("")).value_or(std::vector<std::string>())) {
    if (escape_unprintable(name) == name) continue;
    fail<InvalidArgument>("standard output is a terminal, and the column {} has unprintable characters; redirect it",
                          quote(name));
  }
}

}  // namespace

void run_import(const Arguments& arguments) {
  for (const auto& file : arguments.files) check_local(file, LocalUse::file_to_read);
  ProgressBar bar("import");
  ImportOptions options{.name = arguments.name,
                        .prefix = arguments.prefix,
                        .format = arguments.format,
                        .dtype = arguments.dtype,
                        .cast = arguments.cast,
                        .shape = arguments.shape,
                        .append = arguments.append,
                        .strict = arguments.strict,
                        .progress = bar.callback(),
                        .warn = bar.warning_printer(),
                        .csv = arguments.csv,
                        .raw = arguments.raw,
                        .only = arguments.only,
                        .partial = arguments.partial,
                        .append_dim = arguments.append_dim};
  apply_storage_options(arguments, options);
  const Transfer transfer =
      import_files(arguments.store, arguments.files, options, open_options(arguments, Mode::create_if_missing));
  bar.clear();
  report_transfer(arguments, "imported", transfer.names, transfer.bytes, bar.seconds());
}

void run_export(const Arguments& arguments) {
  check_local(*arguments.file, LocalUse::file_to_write);
  const bool onto_terminal = arguments.file == "-" && isatty(STDOUT_FILENO) != 0;
  if (onto_terminal && arguments.format != "csv" && arguments.format != "tsv") {
    fail<UsageError>("standard output is a terminal; redirect it, or ask for text with --format csv");
  }
  ProgressBar bar("export");
  const Store store = open_store(arguments, Mode::read);
  const Snapshot snapshot = snapshot_at(arguments, store);
  for (const std::string& name : arguments.names) {
    if (!snapshot.contains(name) && std::ranges::count(snapshot.keys(), arguments.file->native()) != 0) {
      fail<UsageError>("there is no tensor '{}', but there is '{}'; OUT goes before the names", name,
                       arguments.file->native());
    }
    check_tensor(arguments, snapshot, name);
  }
  if (onto_terminal) {
    for (const std::string& name : arguments.names.empty() ? snapshot.keys(arguments.prefix) : arguments.names) {
      check_printable(formats::tensor_to_read(store, snapshot, name), arguments.slice);
    }
  }
  const ExportOptions options{.names = arguments.names,
                              .slice = arguments.slice,
                              .dtype = arguments.dtype,
                              .cast = arguments.cast,
                              .format = arguments.format,
                              .force = arguments.force,
                              .progress = onto_terminal ? ProgressCallback() : bar.callback(),
                              .warn = bar.warning_printer(),
                              .prefix = arguments.prefix,
                              .isel = arguments.isel,
                              .layout = arguments.layout};
  const Transfer transfer =
      arguments.tag ? export_file(snapshot, *arguments.file, options) : export_file(store, *arguments.file, options);
  bar.clear();
  report_transfer(arguments, "exported", transfer.names, transfer.bytes, bar.seconds());
}

void run_create(const Arguments& arguments) {
  CreateOptions options{.shape = arguments.shape, .dtype = arguments.dtype, .dims = arguments.dims};
  apply_storage_options(arguments, options);
  if (arguments.value && is_ragged(*arguments.dtype, *arguments.shape))
    fail<UsageError>("text, bytes and ragged rows have no --fill-value");
  if (arguments.value) options.fill_value = parse_values(*arguments.value, *arguments.dtype, arguments.cast);
  formats::change_or_create_store(arguments.store, open_options(arguments, Mode::create_if_missing),
                                  [&](const Store& store) { store.create(*arguments.name, options); });
}

void run_rm(const Arguments& arguments) {
  const std::set<std::string> names(arguments.names.begin(), arguments.names.end());
  open_store(arguments, Mode::read_write).retry([&](const Transaction& transaction) {
    if (arguments.by_prefix) {
      // The longest first, since a shorter one may take all that it has.
      for (auto prefix = names.rbegin(); prefix != names.rend(); ++prefix) transaction.remove_prefix(*prefix);
      return;
    }
    for (const std::string& name : names) check_tensor(arguments, transaction, name);
    for (const std::string& name : names) transaction.remove(name);
  });
}

void run_mv(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read_write);
  if (arguments.by_prefix) return store.rename_prefix(*arguments.name, arguments.new_name);
  check_tensor(arguments, store, *arguments.name);
  store.rename(*arguments.name, arguments.new_name);
}

void run_cp(const Arguments& arguments) {
  ProgressBar bar("copy");
  CopyOptions options{.dtype = arguments.dtype, .cast = arguments.cast, .progress = bar.callback()};
  apply_storage_options(arguments, options);
  const Store store = open_store(arguments, Mode::read_write);
  const Catalog from = arguments.tag ? Catalog(snapshot_at(arguments, store)) : Catalog(store);
  check_tensor(arguments, from, *arguments.name);
  store.copy(from[*arguments.name], arguments.new_name, options);
}

void run_tag(const Arguments& arguments) {
  if (!arguments.tag && (arguments.remove || arguments.other_tag || arguments.overwrite))
    fail<UsageError>("{} needs a TAG", arguments.remove ? "--delete" : arguments.overwrite ? "--overwrite" : "--at");
  if (!arguments.tag) return report_tags(arguments);
  if (arguments.json) fail<UsageError>("--json is for listing tags");
  const Store store = open_store(arguments, Mode::read_write);
  if (arguments.remove) {
    check_tag(store, *arguments.tag);
    store.untag(*arguments.tag);
  } else {
    const auto at = arguments.other_tag ? std::optional(version_called(store, *arguments.other_tag)) : std::nullopt;
    store.tag(*arguments.tag, {.mapped = arguments.mapped, .at = at, .overwrite = arguments.overwrite});
  }
}

void run_restore(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read_write);
  check_tag(store, *arguments.tag);
  store.restore(*arguments.tag, {.mapped = arguments.mapped});
}

}  // namespace tstore::cli
