#include "tools/formats/transfer/choice.hpp"

#include "mmap/base/text.hpp"
#include "tools/formats/parse/suggest.hpp"
#include "tools/formats/transfer/member_copy.hpp"

namespace tstore::formats {
namespace {

constexpr std::size_t max_offered = 10'000;

[[noreturn]] void fail_as_partial(const std::vector<std::pair<std::string, std::string>>& lost) {
  std::vector<std::string> others;
  for (const auto& [name, reason] : std::span(lost).subspan(1)) others.push_back(name);
  fail<Unsupported>("'{}' cannot be stored: {}{}; --partial imports the rest", lost[0].first, lost[0].second,
                    others.empty() ? "" : fmt::format("; nor can {}", quote_some(others)));
}

}  // namespace

bool Choice::takes(std::string_view name) {
  if (options_.only.empty()) return true;
  if (offered_.size() < max_offered) offered_.emplace_back(name);
  std::erase_if(unseen_, [&](const std::string& wanted) { return is_chosen(name, {&wanted, 1}); });
  return is_chosen(name, options_.only);
}

std::vector<std::size_t> Choice::choose(const Contents& contents, const Format& format, std::string_view stem,
                                        std::string_view source) {
  if (contents.is_chosen) unseen_.clear();
  std::vector<std::size_t> chosen;
  std::vector<std::pair<std::string, std::string>> lost;
  for (const auto& [name, reason] : contents.left_out) leave_out(options_, source, name, reason);
  for (const std::string& note : contents.notes) warn(options_, fmt::format("in {}, {}", source, note));
  for (std::size_t index = 0; index < contents.members.size(); ++index) {
    const Member& member = contents.members[index];
    const bool is_suffix = format.single_array || member.follows_stem;
    const std::string name = !is_suffix ? member.name : member.name.empty() ? std::string(stem) : member.name.substr(1);
    if (!contents.is_chosen && !takes(name)) continue;
    if (!member.skip_reason) {
      chosen.push_back(index);
    } else if (is_suffix && contents.members.size() == 1) {
      throw Unsupported(*member.skip_reason);
    } else if (member.is_data) {
      lost.emplace_back(name, *member.skip_reason);
    } else {
      leave_out(options_, source, name, *member.skip_reason);
    }
  }
  std::ranges::copy_if(contents.unstorable, std::back_inserter(lost),
                       [&](const auto& one) { return contents.is_chosen || takes(one.first); });

  if (chosen.empty() && (options_.only.empty() || !lost.empty())) {
    fail<Unsupported>("it holds no array that tstore can store{}",
                      lost.empty() ? "" : fmt::format("; of '{}', {}", lost[0].first, lost[0].second));
  }
  if (!lost.empty() && !options_.partial) fail_as_partial(lost);
  for (const auto& [name, reason] : lost) leave_out(options_, source, name, reason);
  return chosen;
}

void Choice::finish() const {
  if (unseen_.empty()) return;
  fail<NotFound>("there is no array or column {} to import; {}", quote(*unseen_.begin()),
                 suggest(*unseen_.begin(), offered_, "there are " + quote_some(offered_)));
}

}  // namespace tstore::formats
