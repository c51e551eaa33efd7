// Which arrays of which files an import takes, and the tensors that they go to.
#pragma once

#include "tools/formats/transfer/choice.hpp"
#include "tools/formats/transfer/fitted_reader.hpp"
#include "tools/formats/transfer/input.hpp"

namespace tstore::formats {

/// Changes when a file is rewritten.
using FileStamp = std::pair<std::uintmax_t, std::filesystem::file_time_type>;

/// Making one reads and checks every header. Files are opened again to copy, since there may be more of them than
/// descriptors.
class ImportPlan {
 public:
  struct Array {
    std::size_t index;
    Member member;
    std::string name;
    /// Its part of the tensor.
    Selection place;
    /// Whether the tensor must hold it already, since it lies along no axis that an append extends.
    bool is_repeat = false;
    std::int64_t first_row = 0;
    Fitting fitting;
    /// If it is bounds: the coordinate whose units it shares.
    std::unique_ptr<const Member> coordinate;
  };
  /// One file, or all those of a format that opens them together.
  struct Source {
    /// The first file, as the user named it.
    Path given;
    std::vector<Input> inputs;
    Attributes attrs;
    std::vector<std::string> tables;
    std::vector<Array> arrays;
    /// An only file stays open, since opening some formats reads them whole.
    std::unique_ptr<Reader> reader;
    FileStamp stamp;
    const KnownColumns* known = nullptr;
    /// Set if it is appended as a dataset, and not row by row.
    std::optional<std::string> append_dim;

    [[nodiscard]] std::vector<const Member*> members() const {
      std::vector<const Member*> all(arrays.size());
      std::ranges::transform(arrays, all.begin(), [](const Array& array) { return &array.member; });
      return all;
    }
    [[nodiscard]] const Format& format() const { return inputs.front().format(); }
    [[nodiscard]] std::string describe() const {
      return describe_input(given) + (inputs.size() == 1 ? "" : fmt::format(" and {} more", inputs.size() - 1));
    }
  };
  /// A tensor that arrays go to.
  struct Target {
    const Source* first_source;
    /// What holds all of those arrays.
    DType dtype;
    /// The first of their names for the columns, and where those come from.
    Attributes columns;
    const Source* columns_source = nullptr;
    bool is_new = false;
  };

  /// `existing` is the store at that path, if an append has one to go on from.
  ImportPlan(const Path& store, const std::optional<Store>& existing, const std::vector<Path>& files,
             ImportOptions given);

  /// An error says which source it is about.
  void for_each_source(FunctionRef<void(Source&)> step);
  [[nodiscard]] std::string stem_name(const Source& source) const;
  /// The reader that the plan was made with, if that is still open and the file is unchanged, or else a new one.
  [[nodiscard]] std::unique_ptr<Reader> take_reader(Source& source) const;

  ImportOptions options;
  std::vector<Source> sources;
  std::map<std::string, Target> targets;
  /// Those of the targets, in the files' order.
  std::vector<std::string> names;
  /// Each is warned of once, however many files and attempts there are.
  std::set<std::string> differing_keys;
  bool has_attrs = false;
  std::uint64_t expected_bytes = 0;

 private:
  void add(const Path& store, const Path& file);
  const KnownColumns& look_up_columns(const Store& store, const Source& source);
  [[nodiscard]] std::unique_ptr<Reader> open(const Source& source) const;
  void choose_arrays(Source& source, Choice& choice);
  void admit(const Source& source, const Array& array, bool is_alone);

  /// By the prefix of their tensors.
  std::map<std::string, KnownColumns> known_columns_;
  bool is_type_used_ = false;
};

}  // namespace tstore::formats
