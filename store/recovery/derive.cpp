// Only tags, descriptors, attributes, chunks, tails and copies are taken as found. Names follow from descriptors, and
// the accounts from chunks. An entry that stands in for a lost one is a guess, and whatever uses one is reported.
#include "store/recovery/derive.hpp"

#include <fmt/format.h>

#include "buffers/view/copy.hpp"
#include "store/generations/tails.hpp"
#include "store/schema/attributes.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {
namespace {

using index::number_key;
using index::Table;
using Found = Findings::Version;

/// A version of a tensor.
struct Description {
  Generation birth;
  Generation death;
  index::Tensor record;
  bool is_guess;
  /// The newest kept generation that sees it.
  Generation seen_at = 0;
};
/// Newest first.
using Descriptions = std::vector<Description>;

bool sees(Generation generation, const auto& version) {
  return version.birth <= generation && generation < version.death;
}

class Derivation {
 public:
  Derivation(Findings& findings, const Folder& store, index::Builder& index)
      : findings_(findings), salvage_(findings.salvage), store_(store), index_(index) {}

  std::vector<Damage> run(FunctionRef<void()> check_interrupt) && {
    derive_tags();
    gather_names();
    gather_descriptions();
    make_names_unique();
    drop_unowned_values();
    report_undescribed();
    records_ = findings_.search_segments(check_interrupt);
    if (!derive_attributes(store_id, {kept_.rbegin(), kept_.rend()}, index::never))
      doubt("the store's own attributes may be outdated or missing");
    for (auto& [id, descriptions] : tensors_) {
      check_interrupt();
      if (!descriptions.empty()) derive_tensor(id, descriptions);
    }
    findings_.entries().scan(Table::log, {}, [&](const index::Entry& entry) {
      if (index::leading_number(entry.key) <= newest_) index_.put(Table::log, entry.key, entry.value);
      return true;
    });
    derive_header();
    if (salvage_.has_lost(Table::copies)) doubt("tags may have lost their copies of mapped tensors");
    return std::move(doubts_);
  }

 private:
  void doubt(std::string cause) { doubts_.push_back({.cause = std::move(cause)}); }

  [[nodiscard]] std::optional<std::string> tag_at(Generation generation) const {
    return generation == newest_ ? std::nullopt : std::optional(tags_.find(generation)->second);
  }

  [[nodiscard]] std::optional<Generation> seen_at(Generation birth, Generation death) const {
    const auto kept = std::make_reverse_iterator(kept_.lower_bound(death));
    return kept != kept_.rend() && *kept >= birth ? std::optional(*kept) : std::nullopt;
  }

  /// Two tables list each tag, so either one vouches for the other.
  void derive_tags() {
    std::set<std::pair<Generation, std::string>> found;
    findings_.entries().scan(Table::tags, {}, [&](const index::Entry& entry) {
      found.emplace(index::decode<index::Tag>(entry.value).generation, entry.key);
      return true;
    });
    findings_.entries().scan(Table::tagged, {}, [&](const index::Entry& entry) {
      std::string_view name = entry.key;
      const Generation generation = index::take_number(name);
      found.emplace(generation, name);
      return true;
    });
    std::map<std::string, Generation> chosen;
    for (const auto& [generation, name] : found) {
      const std::string tagged = number_key(generation) + name;
      const auto by_name = findings_.entries().get(Table::tags, name);
      const bool is_named = salvage_.is_lost(Table::tags, name) ||
                            (by_name && index::decode<index::Tag>(*by_name).generation == generation);
      const bool is_listed = salvage_.is_lost(Table::tagged, tagged) || findings_.entries().get(Table::tagged, tagged);
      if (is_named && is_listed && generation <= newest_) chosen[name] = generation;
    }
    for (const auto& [name, generation] : chosen) {
      index_.put(Table::tags, name, index::encode(index::Tag{generation}));
      index_.put(Table::tagged, number_key(generation) + name, {});
      tags_.emplace(generation, name);
      kept_.insert(generation);
    }
    if (salvage_.has_lost(Table::tags) && salvage_.has_lost(Table::tagged))
      doubt("tags may be missing, and removed ones may be back");
  }

  void gather_names() {
    findings_.for_each_key(Table::names, {}, [&](std::span<const Found> versions) {
      for (const Found& version : versions) {
        const auto name = index::decode<index::Name>(version.record);
        if (name.persistent && !version.is_guess) sure_names_[name.tensor].push_back(version);
      }
    });
    if (salvage_.has_lost(Table::names) && salvage_.has_lost(Table::tensors))
      doubt("tensors may be missing, and deleted ones may be back");
  }

  void gather_descriptions() {
    findings_.for_each_key(Table::tensors, {}, [&](std::span<const Found> versions) {
      const Id id = index::leading_number(versions[0].key);
      for (const Found& version : versions) {
        Description found{version.birth, version.death, index::decode<index::Tensor>(version.record), version.is_guess};
        if (found.record.persistent && (!found.is_guess || confirm(id, found)))
          tensors_[id].push_back(std::move(found));
      }
    });
  }

  /// Ends a guess where the names say that the tensor was gone, and gives it the name that they have.
  bool confirm(Id id, Description& guess) {
    while (const auto generation = seen_at(guess.birth, guess.death)) {
      for (const Found& name : sure_names_[id]) {
        if (!sees(*generation, name)) continue;
        guess.record.name = index::name_in(name.key);
        return true;
      }
      if (salvage_.has_lost(Table::names, index::name_key(guess.record.name))) return true;
      guess.death = *generation;
    }
    return false;
  }

  void make_names_unique() {
    std::map<std::string_view, std::vector<Description*>> by_name;
    for (auto& [id, descriptions] : tensors_) {
      for (Description& description : descriptions) by_name[description.record.name].push_back(&description);
    }
    for (auto& [name, bearers] : by_name) {
      std::ranges::sort(bearers, std::greater(), &Description::birth);
      for (std::size_t i = 1; i < bearers.size(); ++i)
        bearers[i]->death = std::min(bearers[i]->death, bearers[i - 1]->birth);
    }
    for (auto& [id, descriptions] : tensors_) {
      std::erase_if(descriptions, [&](const Description& one) { return !seen_at(one.birth, one.death); });
      for (Description& one : descriptions) one.seen_at = *seen_at(one.birth, one.death);
    }
  }

  /// Nobody could name or delete the values of a ragged tensor whose spans are lost.
  void drop_unowned_values() {
    std::set<Id> owned;
    for (const auto& [id, descriptions] : tensors_) {
      if (!descriptions.empty()) owned.insert(descriptions.front().record.values);
    }
    for (auto& [id, descriptions] : tensors_) {
      if (!descriptions.empty() && is_values_name(descriptions.front().record.name) && !owned.contains(id))
        descriptions.clear();
    }
  }

  void report_undescribed() {
    for (const auto& [id, names] : sure_names_) {
      for (const Found& name : names) {
        for (auto kept = seen_at(name.birth, name.death); kept;) {
          const auto described = std::ranges::find_if(tensors_[id], [&](const auto& one) { return sees(*kept, one); });
          if (described == tensors_[id].end()) {
            doubts_.push_back({std::string(index::name_in(name.key)),
                               {},
                               "its type and shape are lost, and with them the tensor",
                               tag_at(*kept)});
            break;
          }
          kept = seen_at(name.birth, described->birth);
        }
      }
    }
  }

  void derive_tensor(Id id, Descriptions& descriptions) {
    const Description& latest = descriptions.front();
    const Descriptor tensor = Descriptor::decode(id, latest.birth, index::encode(latest.record));
    std::vector<Generation> generations;
    for (const Description& one : descriptions) generations.push_back(one.seen_at);
    std::vector<const char*> uncertain;
    if (std::ranges::any_of(descriptions, &Description::is_guess)) uncertain.push_back("shape");
    if (!derive_attributes(id, generations, latest.death)) uncertain.push_back("attributes");
    bool has_sure_elements = tensor.mapped() || derive_chunks(id, descriptions);
    for (const Description& one : descriptions) has_sure_elements &= derive_tail(id, one);
    if (!has_sure_elements) uncertain.push_back("elements");
    if (tensor.mapped()) derive_copies(id, descriptions);

    for (const Description& one : descriptions) {
      index_.put_version(Table::tensors, number_key(id), one.birth, one.death, index::encode(one.record), one.seen_at);
      index_.put_version(Table::names, index::name_key(one.record.name), one.birth, one.death,
                         index::encode(index::Name{id}), one.seen_at);
    }
    if (uncertain.empty()) return;
    doubts_.push_back(
        {tensor.name,
         {Shape::filled(tensor.shape.size(), 0), tensor.shape},
         fmt::format("the index had lost entries, so its {} may be outdated or missing", fmt::join(uncertain, " and ")),
         tag_at(latest.seen_at)});
  }

  /// `generations` fall, and stand for the owner's versions. Returns whether the attributes are certain.
  bool derive_attributes(Id owner, const std::vector<Generation>& generations, Generation owner_death) {
    const std::string prefix = number_key(owner);
    if (!salvage_.has_lost(Table::attrs, prefix) && !salvage_.has_lost(Table::attributes, prefix)) {
      for (const Table table : {Table::attrs, Table::attributes}) {
        findings_.for_each_key(table, prefix, [&](std::span<const Found> versions) {
          for (const Found& one : versions) {
            const Generation death = std::min(one.death, owner_death);
            if (const auto holder = seen_at(one.birth, death))
              index_.put_version(table, one.key, one.birth, death, one.record, *holder);
          }
        });
      }
      return true;
    }
    bool is_certain = true;
    for (std::size_t i = 0; i < generations.size(); ++i) {
      const Generation birth = i + 1 < generations.size() ? generations[i + 1] + 1 : 0;
      const Generation death = i > 0 ? generations[i] + 1 : owner_death;
      is_certain &= rewrite_attributes(owner, generations[i], birth, death);
    }
    return is_certain;
  }

  bool rewrite_attributes(Id owner, Generation generation, Generation birth, Generation death) {
    const std::string prefix = number_key(owner);
    index::Attrs expected;
    bool is_certain = !salvage_.has_lost(Table::attrs, prefix);
    findings_.for_each_key(Table::attrs, prefix, [&](std::span<const Found> versions) {
      for (const Found& one : versions) {
        if (!sees(generation, one)) continue;
        expected = index::decode<index::Attrs>(one.record);
        is_certain = !one.is_guess;
      }
    });
    Attributes found = expected.bundle;
    if (found.empty() && (expected.count > 0 || !is_certain)) {
      findings_.for_each_key(Table::attributes, prefix, [&](std::span<const Found> versions) {
        for (const Found& one : versions) {
          if (!sees(generation, one)) continue;
          auto [key, value] = index::decode<index::Attribute>(one.record);
          found.emplace(std::move(key), std::move(value));
          is_certain &= !one.is_guess;
        }
      });
    }
    for (const auto& [key, value] : found) {
      index_.put_version(Table::attributes, index::attribute_key(owner, key), birth, death,
                         index::encode(index::Attribute{key, value}), generation);
    }
    if (!found.empty())
      index_.put_version(Table::attrs, prefix, birth, death, index::encode(index::Attrs{found.size(), size_of(found)}),
                         generation);
    return is_certain && found.size() == expected.count;
  }

  /// Returns whether the chunks are certain. Makes each description agree with them.
  bool derive_chunks(Id id, Descriptions& descriptions) {
    const Description& latest = descriptions.front();
    const std::string prefix = number_key(id);
    std::uint64_t listed = 0;
    findings_.for_each_key(Table::chunks, prefix, [&](std::span<const Found> versions) {
      for (const Found& one : versions)
        listed += sees(latest.seen_at, one) ? index::decode<index::Address>(one.record).size : 0;
    });
    auto record = records_.lower_bound(prefix);
    const auto last_record = listed < latest.record.stored_bytes ? records_.lower_bound(number_key(id + 1)) : record;

    bool is_certain = true;
    std::vector<std::uint64_t> added_bytes(descriptions.size() + 1);
    const auto put = [&](std::span<const Found> versions) {
      is_certain &= put_chunk(versions, descriptions, added_bytes);
    };
    const auto from_segments = [&](Generation birth) {
      const auto& [key, address] = *record++;
      return Found{key, birth, index::never, index::encode(address), true};
    };
    findings_.for_each_key(Table::chunks, prefix, [&](std::span<const Found> versions) {
      while (record != last_record && record->first < versions[0].key) put(std::array{from_segments(0)});
      if (record == last_record || record->first != versions[0].key) return put(versions);
      std::vector all{from_segments(versions[0].death)};
      if (all[0].birth > latest.seen_at) all.clear();
      all.insert(all.end(), versions.begin(), versions.end());
      put(all);
    });
    while (record != last_record) put(std::array{from_segments(0)});

    std::uint64_t bytes = 0;
    for (std::size_t place = 0; place < descriptions.size(); ++place) {
      bytes += added_bytes[place];
      is_certain &= std::exchange(descriptions[place].record.stored_bytes, bytes) == bytes;
    }
    return is_certain;
  }

  /// `added_bytes` has what each description sees, less what the one before it does. Returns whether it used no guess.
  bool put_chunk(std::span<const Found> versions, const Descriptions& descriptions,
                 std::vector<std::uint64_t>& added_bytes) {
    const auto seen_from = [&](Generation generation) {
      return std::ranges::partition_point(descriptions, [&](const auto& one) { return one.seen_at >= generation; }) -
             descriptions.begin();
    };
    bool is_certain = true;
    std::set<index::Address> counted;
    for (const Found& version : versions) {
      const auto first = seen_from(version.death);
      const auto end = seen_from(version.birth);
      if (first >= end || !is_inside(version.key, descriptions[first].record)) continue;
      const auto address = index::decode<index::Address>(version.record);
      added_bytes[first] += address.size;
      added_bytes[end] -= address.size;
      index_.put_version(Table::chunks, version.key, version.birth, first == 0 ? descriptions[0].death : version.death,
                         version.record, descriptions[first].seen_at);
      index::Segment& segment = segments_[address.segment];
      segment.end = std::max(segment.end, address.offset + address.size);
      if (counted.insert(address).second) segment.live += address.size;
      is_certain &= !version.is_guess;
    }
    return is_certain;
  }

  /// Writes it as one entry, with the fill value for rows that are lost. Returns whether it is certain.
  bool derive_tail(Id id, const Description& description) {
    if (description.record.tail_rows == 0) return true;
    const Descriptor tensor = Descriptor::decode(id, description.birth, index::encode(description.record));
    std::vector<std::byte> rows(tensor.tail.rows * tensor.chunk_row_bytes());
    fill_with(rows, tensor.fill_bytes());
    std::size_t sure_bytes = 0;
    bool has_guess = false;
    findings_.for_each_key(Table::tails, number_key(id), [&](std::span<const Found> versions) {
      for (const Found& one : versions) {
        const std::int64_t row = first_row_in(one.key) - tensor.tail.first_row;
        const std::size_t offset = row * tensor.chunk_row_bytes();
        if (!sees(description.seen_at, one) || row < 0 || offset + one.record.size() > rows.size()) continue;
        std::ranges::copy(bytes_of(one.record), &rows[offset]);
        sure_bytes += one.record.size();
        has_guess |= one.is_guess;
      }
    });
    index_.put_version(Table::tails, tail_key(id, tensor.tail.first_row), description.birth, description.death,
                       text_of(rows), description.seen_at);
    return !has_guess && sure_bytes == rows.size();
  }

  static bool is_inside(std::string_view key, const index::Tensor& tensor) {
    index::take_number(key);
    return std::ranges::all_of(tensor.axes, [&](const index::Tensor::Axis& axis) {
      return static_cast<std::int64_t>(index::take_number(key)) * axis.chunk < axis.extent;
    });
  }

  void derive_copies(Id id, const Descriptions& descriptions) {
    findings_.for_each_key(Table::copies, number_key(id), [&](std::span<const Found> versions) {
      for (const Found& copy : versions) {
        if (!tags_.contains(copy.birth) ||
            std::ranges::none_of(descriptions, [&](const auto& one) { return sees(copy.birth, one); }))
          continue;
        for (const Id key : {id, index::decode<index::Copy>(copy.record).file})
          index_.put_version(Table::copies, number_key(key), copy.birth, copy.birth + 1, copy.record, copy.birth);
      }
    });
  }

  void derive_header() {
    index::Header header = findings_.header();
    header.floor = newest_;
    if (!tensors_.empty()) header.next_id = std::max(header.next_id, tensors_.rbegin()->first + 1);
    if (!records_.empty())
      header.next_id = std::max(header.next_id, index::leading_number(records_.rbegin()->first) + 1);
    for (auto& [id, segment] : segments_) {
      segment.end = std::max(segment.end, status_of(store_.file(DataFile::segment, id)).value_or(FileStatus{}).size);
      index_.put(Table::segments, number_key(id), index::encode(segment));
      header.segment_bytes += segment.end;
      header.live_bytes += segment.live;
      header.next_id = std::max(header.next_id, id + 1);
    }
    index_.put(Table::header, index::Header::key, index::encode(header));
  }

  Findings& findings_;
  const index::Salvage& salvage_;
  const Folder& store_;
  index::Builder& index_;
  const Generation newest_ = findings_.header().generation;
  std::set<Generation> kept_{newest_};
  std::multimap<Generation, std::string> tags_;
  std::map<Id, std::vector<Found>> sure_names_;
  std::map<Id, Descriptions> tensors_;
  /// From the segments, for chunks whose entries may be lost.
  std::map<std::string, index::Address> records_;
  std::map<Id, index::Segment> segments_;
  std::vector<Damage> doubts_;
};

}  // namespace

std::vector<Damage> derive_index(Findings& findings, const Folder& store, index::Builder& index,
                                 FunctionRef<void()> check_interrupt) {
  return Derivation(findings, store, index).run(check_interrupt);
}

}  // namespace tstore
