#include "tools/formats/transfer/import_plan.hpp"

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/dataset_rules.hpp"
#include "tools/formats/transfer/new_tensors.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/table_rows.hpp"

namespace tstore::formats {
namespace {

FileStamp stamp_of(const Path& path) {
  std::error_code gone;
  if (std::filesystem::is_directory(path, gone)) return {};
  return {std::filesystem::file_size(path, gone), std::filesystem::last_write_time(path, gone)};
}

}  // namespace

ImportPlan::ImportPlan(const Path& store, const std::optional<Store>& existing, const std::vector<Path>& files,
                       ImportOptions given)
    : options(std::move(given)) {
  options.append = options.append || options.append_dim;
  if (options.append && options.overwrite) fail<InvalidArgument>("an import cannot both append and overwrite");
  if (options.name && !options.prefix.empty()) fail<InvalidArgument>("an import takes a name or a prefix, not both");
  if (std::ranges::count_if(files, is_standard_stream) > 1) fail<InvalidArgument>("'-' can be read only once");
  for (const Path& file : files) with_context("cannot import " + describe_input(file), [&] { add(store, file); });
  Choice choice(options);
  for_each_source([&](Source& source) {
    if (existing && options.append && source.format().open_part != nullptr)
      source.known = &look_up_columns(*existing, source);
    choose_arrays(source, choice);
  });
  choice.finish();
  if (options.dtype && !is_type_used_)
    fail<InvalidType>("none of the arrays to import converts to {}", to_string(*options.dtype));
}

void ImportPlan::for_each_source(FunctionRef<void(Source&)> step) {
  for (Source& source : sources) with_context("cannot import " + source.describe(), [&] { step(source); });
}

void ImportPlan::add(const Path& store, const Path& file) {
  Input input(file, store, options, Input::Naming::needed);
  const auto is_alike = [&](const Source& source) { return &source.format() == &input.format(); };
  const auto joined = input.format().open_together ? std::ranges::find_if(sources, is_alike) : sources.end();
  Source& source = joined != sources.end() ? *joined : sources.emplace_back(Source{.given = file});
  source.inputs.push_back(std::move(input));
}

std::string ImportPlan::stem_name(const Source& source) const {
  return options.name.value_or(options.prefix + source.inputs[0].stem());
}

const KnownColumns& ImportPlan::look_up_columns(const Store& store, const Source& source) {
  const auto matrix = source.format().single_array ? std::optional(stem_name(source)) : std::nullopt;
  const std::string prefix = matrix ? *matrix + (options.csv.columns ? '/' : '.') : options.prefix;
  const auto [found, is_new] = known_columns_.try_emplace(prefix);
  if (is_new) found->second = known_columns(store, prefix, options.csv.columns ? std::nullopt : matrix);
  return found->second;
}

std::unique_ptr<Reader> ImportPlan::open(const Source& source) const {
  const Format& format = source.format();
  if (source.known != nullptr) return format.open_part(source.inputs[0].path(), options, *source.known);
  if (format.open_together == nullptr) return format.open(source.inputs[0].path(), options);
  std::vector<Path> paths;
  paths.reserve(source.inputs.size());
  for (const Input& input : source.inputs) paths.push_back(input.path());
  return format.open_together(paths, options);
}

void ImportPlan::choose_arrays(Source& source, Choice& choice) {
  const Format& format = source.format();
  source.stamp = stamp_of(source.inputs[0].path());
  auto reader = open(source);
  const Contents& contents = reader->contents();
  const std::string& stem = source.inputs[0].stem();
  source.attrs = contents.attrs;
  source.tables = contents.tables;
  std::vector<std::size_t> chosen = choice.choose(contents, format, stem, source.describe());
  if (!options.only.empty() && !options.name && format.has_dimensions)
    add_coordinates(contents, chosen, options.append);
  const auto coordinates = coordinates_by_bounds(contents.members);
  for (const std::size_t index : chosen) {
    const Member& member = contents.members[index];
    const bool is_suffix = format.single_array || member.follows_stem;
    if (options.name && !is_suffix && chosen.size() > 1)
      fail<InvalidArgument>("it holds {} arrays, and --name names one; use --prefix", chosen.size());
    const std::string name =
        is_suffix ? stem_name(source) + member.name : options.name.value_or(options.prefix + member.name);
    Array& array = source.arrays.emplace_back(Array{index, member, name});
    const auto bounded = coordinates.find(member.name);
    array.member.is_bounds = bounded != coordinates.end() && bounded->second->dims.size() + 1 == member.dims.size();
    if (array.member.is_bounds) array.coordinate = std::make_unique<Member>(*bounded->second);
    admit(source, array, chosen.size() == 1);
  }
  has_attrs = has_attrs || !contents.attrs.empty();
  if (sources.size() == 1 && source.inputs.size() == 1) source.reader = std::move(reader);
}

void ImportPlan::admit(const Source& source, const Array& array, bool is_alone) {
  const Member& member = array.member;
  is_type_used_ = is_type_used_ || asked_type(member, source.format(), options);
  const auto fits = [](std::int64_t asked, std::int64_t extent) { return asked == -1 || asked == extent; };
  if (options.shape && !std::ranges::equal(*options.shape, member.shape, fits) &&
      (is_alone || is_numeric(member, source.format()))) {
    fail<InvalidArgument>("'{}' has shape {}, not {}", array.name, to_string(member.shape), to_string(*options.shape));
  }
  const auto [found, is_first] = targets.emplace(array.name, Target{&source, member.dtype});
  Target& target = found->second;
  if (is_first) {
    names.push_back(array.name);
  } else if (!options.append) {
    fail<Exists>("'{}' also comes from {}; use --append to join them, or import them separately", array.name,
                 target.first_source->describe());
  }
  if (!is_same_sort(target.dtype, member.dtype)) {
    fail<InvalidType>("its '{}' holds {}, and that of {} holds {}", array.name, to_string(member.dtype),
                      target.first_source->describe(), to_string(target.dtype));
  }
  target.dtype = common_type(target.dtype, member.dtype);
  if (target.columns_source != nullptr) {
    check_same_columns(target.columns, target.columns_source->describe(), member.attrs);
  } else if (options.append && member.attrs.contains(columns_key)) {
    target.columns = {*member.attrs.find(columns_key)};
    target.columns_source = &source;
  }
  expected_bytes += packed_bytes(member);
}

std::unique_ptr<Reader> ImportPlan::take_reader(Source& source) const {
  auto reader = std::move(source.reader);
  if (source.stamp != stamp_of(source.inputs[0].path())) reader.reset();
  return reader ? std::move(reader) : open(source);
}

}  // namespace tstore::formats
