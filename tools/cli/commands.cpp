// The commands, their parameters and their help.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tools/cli/command.hpp"
#include "tools/cli/literals.hpp"

namespace tstore::cli {
namespace {

using Count = Parameter::Count;
using Text = const std::string&;

template <auto Member>
void set_text(Arguments& arguments, Text text) {
  arguments.*Member = text;
}

template <auto Member>
void add_text(Arguments& arguments, Text text) {
  (arguments.*Member).emplace_back(text);
}

template <auto Member, auto Parse>
void set_parsed(Arguments& arguments, Text text) {
  arguments.*Member = Parse(text);
}

template <auto Member, auto Value>
void set_to(Arguments& arguments, Text /*text*/) {
  arguments.*Member = Value;
}

template <auto Member>
Parameter positional(Text name, Text help, Count count = Count::one) {
  return {name, "", help, set_text<Member>, count};
}

template <auto Member, auto Value = true>
Parameter flag(Text name, Text help) {
  return {name, "", help, set_to<Member, Value>};
}

Parameter required(Parameter parameter) {
  parameter.count = Count::one;
  return parameter;
}

Parameter excluding(Text other, Parameter parameter) {
  parameter.excludes = other;
  return parameter;
}

Parameter dtype(Text help) { return {"--dtype", "TYPE", help, set_parsed<&Arguments::dtype, parse_type>}; }

Parameter shape(Text help) { return {"--shape", "SHAPE", help, set_parsed<&Arguments::shape, parse_open_shape>}; }

std::vector<std::string> format_names() {
  return {"npy",   "npz",   "safetensors", "zarr", "hdf5",   "netcdf", "csv",  "tsv",        "parquet",   "arrow",
          "torch", "model", "mat",         "tiff", "tstore", "raw",    "nd4j", "dl4j-model", "dl4j-stats"};
}

std::string parse_format(std::string_view text) { return parse_choice(text, "format", format_names()); }

void add_names(std::vector<std::string>& names, Text text) {
  std::ranges::move(parse_names(text), std::back_inserter(names));
}

std::pair<std::string, std::string> split_assignment(Text text, std::string_view form) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) fail<InvalidArgument>("expected {}", form);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void add_attr(Arguments& to, Text text) {
  const auto [key, json] = split_assignment(text, "KEY=JSON");
  if (!nlohmann::json::accept(json))
    fail<InvalidArgument>("the value is not JSON; text needs double quotes, as in '{}=\"{}\"'", key, json);
  to.attr_changes[key] = json;
}

/// Such as "time=0:31,level=[0,2]".
void add_isel(Arguments& to, Text text) {
  const auto [dim, rest] = split_assignment(text, "DIM=INDEX, such as time=0:31");
  const std::size_t next = rest.find('=');
  const std::size_t end = next == std::string::npos ? next : rest.rfind(',', next);
  const Selection selection = parse_selection(rest.substr(0, end));
  if (selection.items().size() != 1 || !to.isel.emplace(dim, selection.items()[0]).second)
    fail<InvalidArgument>("'{}' takes one index", dim);
  if (end != std::string::npos) add_isel(to, rest.substr(rest.find_first_not_of(", ", end)));
}

/// Adds the options that describe a file which does not describe itself.
std::vector<Parameter> with_reading_options(std::vector<Parameter> parameters) {
  const auto add = [&](Text group, const std::vector<Parameter>& members) {
    for (const Parameter& member : members) parameters.emplace_back(member).group = group;
  };
  add("CSV and TSV, where the file leaves a doubt",
      {{"--delimiter", "C", "The character between cells, or tab",
        [](Arguments& to, Text text) { to.csv.delimiter = parse_delimiter(text); }},
       {"--decimal", ".|,", "The decimal mark",
        [](Arguments& to, Text text) { to.csv.decimal = parse_either(text, ".", ",") ? ',' : '.'; }},
       {"--header", "", "The first row holds the columns' names", [](Arguments& to, Text) { to.csv.header = true; }},
       excluding("--header",
                 {"--no-header", "", "The first row holds data", [](Arguments& to, Text) { to.csv.header = false; }}),
       {"--skip-lines", "N", "The number of lines above the table",
        [](Arguments& to, Text text) { to.csv.skip_lines = parse_count(text); }},
       {"--skip-footer", "N", "The number of lines below the table",
        [](Arguments& to, Text text) { to.csv.skip_footer = parse_count(text); }},
       {"--missing", "TEXT", "A cell that means NaN, such as ? or -999; may be repeated",
        [](Arguments& to, Text text) { to.csv.missing.emplace_back(text); }, Count::any},
       {"--empty-rows", "skip|nan", "What a row with no values stands for",
        [](Arguments& to, Text text) {
          to.csv.empty_rows = parse_either(text, "skip", "nan") ? EmptyRows::nan : EmptyRows::skip;
        }},
       {"--text", "COLUMNS", "Keep these columns as text, whatever they look like",
        [](Arguments& to, Text text) { add_names(to.csv.text, text); }, Count::any},
       {"--date-order", "ORDER", "dmy, mdy or ymd, for dates such as 01/02/2031",
        [](Arguments& to, Text text) {
          const std::string order = parse_choice(text, "order", {"dmy", "mdy", "ymd"});
          to.csv.date_order = order == "dmy" ? DateOrder::dmy : order == "mdy" ? DateOrder::mdy : DateOrder::ymd;
        }},
       {"--encoding", "NAME", "The text's encoding, such as latin1, in place of utf-8",
        [](Arguments& to, Text text) { to.csv.encoding = text; }}});
  add("Raw files, with --dtype and --shape",
      {{"--offset", "BYTES", "Where the elements start",
        [](Arguments& to, Text text) { to.raw.offset = parse_count(text); }},
       {"--byte-order", "ORDER", "little (the default) or big",
        [](Arguments& to, Text text) {
          to.raw.byte_order = parse_either(text, "little", "big") ? std::endian::big : std::endian::little;
        }},
       {"--order", "C|F", "Whether the last axis varies fastest (C, the default) or the first (F)",
        [](Arguments& to, Text text) { to.raw.order = parse_either(text, "C", "F") ? Order::fortran : Order::c; }}});
  return parameters;
}

std::vector<Command> make_commands() {
  const auto store = positional<&Arguments::store>("STORE", "The store's folder");
  const auto source = positional<&Arguments::store>("STORE", "The store's folder, or a remote's folder or URL");
  const auto store_or_new = positional<&Arguments::store>("STORE", "The store's folder, created if missing");
  const auto name = positional<&Arguments::name>("NAME", "The tensor");
  const auto url = positional<&Arguments::url>("URL", "A folder, s3://bucket/prefix, or to read, http(s)://...");
  const auto new_name = positional<&Arguments::new_name>("NEW_NAME", "The name to give");
  const auto mapped = [](const char* help) {
    return Parameter{"--mapped", "skip", help, [](Arguments& to, Text text) {
                       to.mapped = parse_either(text, "keep", "skip") ? Mapped::skip : Mapped::keep;
                     }};
  };
  const Parameter at{"--at", "TAG", "Read the store as it was at a tag, or at a generation that is still held",
                     set_text<&Arguments::tag>};
  const Parameter slice{"--slice", "SLICE", "What NumPy has between brackets, such as '0:10, ::2'",
                        [](Arguments& to, Text text) {
                          to.slice = parse_selection(text);
                          to.slice_text = text;
                        }};
  const Parameter format{"--format", "FORMAT",
                         fmt::format("If the file does not tell: {}", fmt::join(format_names(), ", ")),
                         set_parsed<&Arguments::format, parse_format>};
  const Parameter storage{"--storage", "KIND", "chunked (compressed, transactional) or mapped (one flat file)",
                          set_parsed<&Arguments::storage, parse_storage>};
  const Parameter chunks{"--chunks", "CHUNKS",
                         "A shape such as 64,64, where -1 is the whole axis; or rows, blocks or auto",
                         set_parsed<&Arguments::chunks, parse_chunks>};
  const Parameter codec{"--codec", "CODEC", "How chunks are compressed, such as zstd or none",
                        set_text<&Arguments::codec>};
  const auto json = flag<&Arguments::json>("--json", "Print JSON");
  const auto cast = flag<&Arguments::cast, Cast::saturate>("--cast", "Clamp values that the type cannot hold");
  const auto constant = flag<&Arguments::constant>("--constant", "Refuse all later changes to the elements");
  const auto overwrite = flag<&Arguments::overwrite>("--overwrite", "Replace what has the same name");
  const auto no_sync = flag<&Arguments::sync, false>("--no-sync", "Make a store that power loss may damage; faster");
  const auto raw =
      flag<&Arguments::as_stored>("--raw", "Take the numbers as stored: neither leave out missing ones nor unpack");
  const Parameter message{"--message", "TEXT", "What the log is to say of this commit", set_text<&Arguments::message>};
  const auto salvage = flag<&Arguments::salvage>("--salvage", "Open a --no-sync store that a reboot damaged");

  return {
      {"import",
       "Bring in arrays, tables, models, images or another store",
       with_reading_options(
           {store_or_new,
            {"FILE", "", "The files, imported all or none; - for standard input", add_text<&Arguments::files>,
             Count::one_or_more},
            {"--name", "NAME", "The tensor's name, in place of the file's", set_text<&Arguments::name>},
            excluding("--name", {"--prefix", "PREFIX", "Put this before each name", set_text<&Arguments::prefix>}),
            {"--only", "NAMES", "Only these arrays, groups or columns, such as x,y",
             [](Arguments& to, Text text) { add_names(to.only, text); }, Count::any},
            flag<&Arguments::partial>("--partial", "Leave out what cannot be stored, in place of failing"),
            {"--columns", "", "Give each column of a CSV a tensor of its own",
             [](Arguments& to, Text) { to.csv.columns = true; }},
            format,
            dtype("Convert to this type; for a raw file, the type that it holds"),
            cast,
            shape("Refuse arrays of any other shape; for a raw file, its shape; -1 is any extent"),
            storage,
            chunks,
            codec,
            constant,
            flag<&Arguments::append>("--append", "Add rows to the tensor, which is created if missing"),
            {"--append-dim", "DIM", "Append along this named axis; arrays that lack it must be equal",
             set_text<&Arguments::append_dim>},
            excluding("--append", overwrite),
            flag<&Arguments::strict>("--strict", "Fail in place of any warning"),
            no_sync,
            message,
            salvage,
            json}),
       {"data.tstore images.npy labels.npy", "data.tstore batch*.npy --name train/images --append",
        "models.tstore model.safetensors --prefix gpt2/ --storage mapped --constant",
        "data.tstore prices.csv --delimiter ';' --decimal ,",
        "data.tstore scan.bin --format raw --dtype int16 --shape 512,512 --byte-order big"},
       run_import},
      {"export",
       "Write NumPy, safetensors, Zarr, HDF5, NetCDF, Parquet and other files",
       {source,
        positional<&Arguments::file>("OUT", "The file to write; - for standard output"),
        {"NAME", "", "The tensors; all if none is named", add_text<&Arguments::names>, Count::any},
        {"--prefix", "PREFIX", "Only the tensors whose names start so, without it", set_text<&Arguments::prefix>},
        slice,
        excluding("--slice", {"--isel", "DIM=INDEX", "Cut the axes of that name, such as time=0:31; may be repeated",
                              add_isel, Count::any}),
        {"--chunks", "CHUNKS", "For Zarr and NetCDF: keep, or a shape for the tensors of its rank; -1 is a whole axis",
         [](Arguments& to, Text text) {
           to.layout.keeps_chunks = text == "keep";
           if (!to.layout.keeps_chunks) to.layout.chunks = parse_open_shape(text);
         }},
        {"--shards", "SHAPE", "For Zarr 3: put chunks together in files of this shape",
         [](Arguments& to, Text text) { to.layout.shards = parse_open_shape(text); }},
        {"--codec", "CODEC", "For Zarr and NetCDF: zstd, gzip, blosc or none, as in zstd:9",
         [](Arguments& to, Text text) { to.layout.codec = text; }},
        {"--zarr-format", "2|3", "Zarr's version",
         [](Arguments& to, Text text) { to.layout.zarr_format = parse_either(text, "2", "3") ? 3 : 2; }},
        dtype("Convert to this type"),
        cast,
        {"--format", "FORMAT",
         "If OUT's extension does not tell: npy, npz, safetensors, zarr, hdf5, netcdf, csv, tsv, parquet, arrow, raw, "
         "nd4j",
         set_parsed<&Arguments::format, parse_format>},
        flag<&Arguments::force>("--force", "Replace OUT if it exists"),
        at,
        salvage,
        json},
       {"data.tstore sample.npy images --slice '0:10, ::2'", "models.tstore model.safetensors --at v1",
        "data.tstore - labels --format csv"},
       run_export},
      {"create",
       "Make a tensor that holds its fill value",
       {store_or_new,
        name,
        required({"--shape", "SHAPE", "The extents, such as 1000,64; 0,None for ragged rows; () for one value",
                  set_parsed<&Arguments::shape, parse_shape>}),
        required(dtype("The element type, such as float32, str or datetime64[s]")),
        {"--fill-value", "VALUE", "What unwritten elements read as, in place of 0", set_text<&Arguments::value>},
        cast,
        {"--dims", "NAMES", "A name for each axis, such as time,y,x", set_parsed<&Arguments::dims, parse_names>},
        storage,
        chunks,
        codec,
        constant,
        overwrite,
        no_sync,
        message,
        salvage},
       {"data.tstore embeddings --shape 1000,64 --dtype float32",
        "data.tstore heat --shape 0,720,1440 --dtype float32 --fill-value nan --dims time,y,x"},
       run_create},
      {"get",
       "Print values; more than 1000 are abbreviated, except with --json",
       {source, name, slice, at, salvage, json},
       {"data.tstore labels --slice -1", "data.tstore images --slice '[5, 9, 2], ..., ::2' --json"},
       run_get},
      {"tail",
       "Print the last rows, one to a line, and with --follow each new one",
       {store,
        name,
        {"--rows", "COUNT", "How many of the last rows; 10 by default", set_parsed<&Arguments::rows, parse_count>},
        flag<&Arguments::follow>("--follow", "Go on until Ctrl-C, or until the tensor is frozen"),
        salvage,
        json},
       {"data.tstore labels", "data.tstore labels --rows 3 --json"},
       run_tail},
      {"set",
       "Assign a value, or a file's array, to a tensor or a slice of it",
       with_reading_options(
           {store,
            name,
            slice,
            {"--value", "VALUE", "A number such as -3, nan or 1+2j, a date, a text, or a list such as [1, 2]",
             set_text<&Arguments::value>},
            excluding("--value",
                      {"--from", "FILE", "A file of one array, or with one called NAME; - for standard input",
                       set_text<&Arguments::file>}),
            excluding("--value", format),
            excluding("--value", dtype("The type that a raw file holds")),
            excluding("--value", shape("The shape of a raw file, in which one extent may be -1")),
            cast,
            message,
            salvage}),
       {"data.tstore images --slice '10:20, ::2' --value 7", "data.tstore images --slice 0:64 --from batch.npy"},
       run_set},
      {"ls",
       "List tensors with their shapes, types and sizes",
       {source, positional<&Arguments::prefix>("PREFIX", "Only names that start so", Count::optional), at, salvage,
        json},
       {"data.tstore", "data.tstore train/ --json"},
       run_ls},
      {"info",
       "Describe a tensor, or the store",
       {source, positional<&Arguments::name>("NAME", "The tensor", Count::optional), at, salvage, json},
       {"data.tstore images", "data.tstore"},
       run_info},
      {"attrs",
       "Show or change the attributes of a tensor, or of the store",
       {store,
        positional<&Arguments::name>("NAME", "The tensor", Count::optional),
        {"--set", "KEY=JSON", "Set one, such as count=3 or 'units=\"K\"'; may be repeated", add_attr, Count::any},
        {"--delete", "KEY", "Delete one; may be repeated",
         [](Arguments& to, Text text) { to.attr_changes[text] = std::nullopt; }, Count::any},
        {"--dims", "NAMES", "Give the tensor's axes these names, such as time,y,x; '' for none",
         [](Arguments& to, Text text) { to.new_dims = text.empty() ? std::vector<std::string>() : parse_names(text); }},
        at,
        message,
        salvage,
        json},
       {"data.tstore images", "data.tstore images --set 'source=\"camera\"'", "data.tstore images --delete source"},
       run_attrs},
      {"stats",
       "Show the range, mean, deviation, NaN count and histogram",
       {source,
        name,
        slice,
        {"--axis", "AXES", "Reduce only along these, by number or name, such as 0 or y,x",
         [](Arguments& to, Text text) { add_names(to.dims, text); }, Count::any},
        raw,
        at,
        salvage,
        json},
       {"data.tstore weights", "data.tstore images --slice '..., 0' --json", "data.tstore images --axis 1,2"},
       run_stats},
      {"plot",
       "Draw a line or an image, in the terminal or to a PNG file",
       {source,
        name,
        slice,
        raw,
        {"--range", "LOW,HIGH", "The values at the ends of the scale", set_parsed<&Arguments::range, parse_bounds>},
        {"--output", "FILE", "Write a PNG file; - for standard output", set_text<&Arguments::file>},
        flag<&Arguments::force>("--force", "Replace FILE if it exists"),
        at,
        salvage,
        json},
       {"data.tstore loss", "data.tstore images --slice 0",
        "data.tstore heat --slice -1 --range 250,310 --output heat.png"},
       run_plot},
      {"du", "Show where the disk space is", {source, at, salvage, json}, {"data.tstore"}, run_du},
      {"log", "List the latest commits, oldest first", {store, at, salvage, json}, {"data.tstore"}, run_log},
      {"diff",
       "List the tensors and regions that differ between two tags",
       {store, positional<&Arguments::tag>("FROM", "A tag, or a generation that is still held"),
        positional<&Arguments::other_tag>("TO", "Another; the newest generation by default", Count::optional), salvage,
        json},
       {"data.tstore v1", "data.tstore v1 v1 --json"},
       run_diff},
      {"rm",
       "Delete tensors, all or none",
       {store,
        {"NAME", "", "The tensors", add_text<&Arguments::names>, Count::one_or_more},
        flag<&Arguments::by_prefix>(
            "--prefix", "Take every tensor whose name starts with a NAME, and the attributes of that group"),
        message,
        salvage},
       {"data.tstore images labels", "data.tstore --prefix lab"},
       run_rm},
      {"mv",
       "Rename a tensor, or a prefix",
       {store, name, new_name,
        flag<&Arguments::by_prefix>("--prefix", "Put NEW_NAME in place of NAME at the start of every name"), message,
        salvage},
       {"data.tstore images train/images", "data.tstore --prefix im old/im"},
       run_mv},
      {"cp",
       "Copy a tensor, also to another type, storage, chunks or codec",
       {store, name, new_name, dtype("Convert to this type"), cast, storage, chunks, codec, constant, overwrite, at,
        message, salvage},
       {"data.tstore images fast --storage mapped", "data.tstore images images --at v1 --overwrite"},
       run_cp},
      {"tag",
       "Keep the current data under a name; list or delete such tags",
       {store, positional<&Arguments::tag>("TAG", "The tag to make or delete; none to list them", Count::optional),
        flag<&Arguments::remove>("--delete", "Delete the tag"),
        excluding("--delete", {"--at", "TAG", "Tag what another tag names, or a generation that is still held",
                               set_text<&Arguments::other_tag>}),
        excluding("--delete", flag<&Arguments::overwrite>("--overwrite", "Move the tag if it exists")),
        mapped("Do not copy the mapped tensors that are not constant"), message, salvage, json},
       {"data.tstore v1", "data.tstore", "data.tstore v1 --delete"},
       run_tag},
      {"restore",
       "Bring the store back to a tag, as a new commit",
       {store, positional<&Arguments::tag>("TAG", "The tag"),
        mapped("Leave as they are the mapped tensors that are not constant"), message, salvage},
       {"data.tstore v1", "data.tstore v1 --mapped skip"},
       run_restore},
      {"verify",
       "Check all data, tags included, and name what is damaged",
       {source,
        {"--at", "TAG", "Name only the damage that this tag, or tagged or newest generation, has",
         set_text<&Arguments::tag>},
        json},
       {"data.tstore"},
       run_verify},
      {"repair",
       "Rebuild a damaged or missing index, and name what is lost",
       {store, flag<&Arguments::dry_run>("--dry-run", "Only say what a repair would find"), json},
       {"data.tstore --dry-run", "data.tstore"},
       run_repair},
      {"compact", "Give all dead space back now", {store, salvage}, {"data.tstore"}, run_compact},
      {"backup",
       "Copy the store and its tags, even while it is in use",
       {store, positional<&Arguments::file>("DESTINATION", "The new store's folder"), salvage},
       {"data.tstore /mnt/backup/data.tstore"},
       run_backup},
      {"push",
       "Send what a folder or a bucket lacks of the store and its tags",
       {store,
        url,
        {"--tag", "TAG", "Only this tag", set_text<&Arguments::tag>},
        {"--prefix", "PREFIX", "Only the names that start so", set_text<&Arguments::prefix>},
        mapped("Leave out the mapped tensors that are not constant"),
        flag<&Arguments::force>("--force", "Replace what others have pushed"),
        json},
       {"data.tstore s3://bucket/data", "data.tstore /mnt/backup/data --tag v1"},
       run_push},
      {"pull",
       "Create or update a store from a remote",
       {url,
        store_or_new,
        {"--tag", "TAG", "Only this tag, whose contents become the store's", set_text<&Arguments::tag>},
        flag<&Arguments::force>("--force", "Discard the store's own changes"),
        json},
       {"s3://bucket/data data.tstore", "https://example.org/data data.tstore --tag v1"},
       run_pull},
      {"gc",
       "Remove from a remote what no tag or recent version needs",
       {url, flag<&Arguments::now>("--now", "Also remove the versions replaced in the last 24 hours"), json},
       {"s3://bucket/data"},
       run_gc},
      {"bins",
       "Show a memory allocator's dump, TensorFlow's or tstore's",
       {positional<&Arguments::file>("FILE", "A MemoryDump in protobuf"),
        flag<&Arguments::delimited>("--delimited", "FILE holds several, each after its length"), json},
       {"memory.pb", "memory.pb --json"},
       run_bins},
  };
}

}  // namespace

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands = make_commands();
  return commands;
}

}  // namespace tstore::cli
