// A command: what it accepts, and the function that carries it out.
#pragma once

#include <tstore/formats.hpp>

namespace tstore::cli {

enum ExitCode : int { done = 0, failed = 1, wrong_usage = 2, damage_found = 3, busy_or_conflict = 4 };

/// The command line is wrong, whatever the store holds.
struct UsageError : Error {
  using Error::Error;
};

/// All that a command line can say. Each command reads the members that its parameters set.
struct Arguments {
  std::filesystem::path store;
  std::string url;
  std::optional<std::filesystem::path> file;
  std::vector<std::filesystem::path> files;
  std::optional<std::string> name;
  std::string new_name;
  std::vector<std::string> names;
  std::string prefix;
  std::optional<std::string> tag;
  /// Where a command names two tags or generations.
  std::optional<std::string> other_tag;
  std::string message;
  Selection slice;
  std::string slice_text;
  std::optional<std::pair<double, double>> range;
  std::optional<std::string> value;
  std::optional<std::string> format;
  std::optional<DType> dtype;
  Cast cast = Cast::checked;
  OptionalShape shape;
  std::vector<std::string> dims;
  std::optional<std::vector<std::string>> new_dims;
  std::optional<Storage> storage;
  std::optional<Chunks> chunks;
  std::optional<std::string> codec;
  Mapped mapped = Mapped::keep;
  CsvOptions csv;
  RawOptions raw;
  std::optional<bool> sync;
  bool constant = false;
  bool append = false;
  std::optional<std::string> append_dim;
  std::map<std::string, Index> isel;
  FileLayout layout;
  AttributeChanges attr_changes;
  bool overwrite = false;
  std::vector<std::string> only;
  bool partial = false;
  bool strict = false;
  bool force = false;
  bool now = false;
  bool remove = false;
  bool by_prefix = false;
  bool salvage = false;
  bool dry_run = false;
  bool delimited = false;
  bool as_stored = false;
  bool json = false;
  bool follow = false;
  std::int64_t rows = 10;
};

struct Parameter {
  enum class Count { optional, one, any, one_or_more };

  /// "--slice" for an option, "STORE" for a positional argument.
  std::string name;
  /// What help shows for an option's value. Empty for a flag.
  std::string value_name;
  std::string help;
  /// Called with each value. Throws InvalidArgument for a malformed one.
  void (*set)(Arguments& arguments, const std::string& text);
  Count count = Count::optional;
  /// An earlier parameter that cannot be given with this one.
  std::string excludes;
  /// The heading that help lists an option under.
  std::string group = "Options";
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  /// What follows "tstore <name> " in each.
  std::vector<std::string> examples;
  void (*run)(const Arguments& arguments);
};

[[nodiscard]] const std::vector<Command>& all_commands();

/// Reads the words after the command's name. Returns nothing if it printed help instead. Throws UsageError.
[[nodiscard]] std::optional<Arguments> parse_arguments(const Command& command, std::span<const char* const> words);

// assignment.cpp
void run_set(const Arguments& arguments);

// attrs.cpp
void run_attrs(const Arguments& arguments);

// bins.cpp
void run_bins(const Arguments& arguments);

// changes.cpp
void run_import(const Arguments& arguments);
void run_export(const Arguments& arguments);
void run_create(const Arguments& arguments);
void run_rm(const Arguments& arguments);
void run_mv(const Arguments& arguments);
void run_cp(const Arguments& arguments);
void run_tag(const Arguments& arguments);
void run_restore(const Arguments& arguments);

// history.cpp
void run_log(const Arguments& arguments);
void run_diff(const Arguments& arguments);

// maintenance.cpp
void run_verify(const Arguments& arguments);
void run_repair(const Arguments& arguments);
void run_compact(const Arguments& arguments);
void run_backup(const Arguments& arguments);

// plot/plot.cpp
void run_plot(const Arguments& arguments);

// remotes.cpp
void run_push(const Arguments& arguments);
void run_pull(const Arguments& arguments);
void run_gc(const Arguments& arguments);

// stats.cpp
void run_stats(const Arguments& arguments);

// tail.cpp
void run_tail(const Arguments& arguments);

// reports.cpp
void run_get(const Arguments& arguments);
void run_ls(const Arguments& arguments);
void run_info(const Arguments& arguments);
void run_du(const Arguments& arguments);
/// With its quotes.
[[nodiscard]] std::string json_string(std::string_view text);
[[nodiscard]] std::uint64_t total_bytes(const Usage& usage);
void report_tags(const Arguments& arguments);
void report_transfer(const Arguments& arguments, std::string_view verb, const std::vector<std::string>& names,
                     std::uint64_t bytes, double seconds);

}  // namespace tstore::cli
