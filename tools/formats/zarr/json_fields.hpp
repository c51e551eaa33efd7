// Splitting a JSON object into the texts of its fields. No tree is built, so memory stays near the size of the text,
// and numbers keep all their digits.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/formats/zarr/fill_value.hpp"

namespace tstore::formats::zarr {

using Json = nlohmann::json;

/// The depth to which JSON may nest.
inline constexpr int max_json_depth = 256;

/// Python writes NaN and the infinities bare, which is not JSON. They become what attributes hold for them.
inline std::string with_nan_marked(std::string_view text) {
  std::string marked;
  marked.reserve(text.size());
  const auto mark = [&](std::string_view word, double value) {
    if (!text.starts_with(word)) return false;
    marked += attribute_json(value);
    text.remove_prefix(word.size());
    return true;
  };
  for (bool in_string = false; !text.empty();) {
    if (!in_string && (mark("NaN", NAN) || mark("Infinity", HUGE_VAL) || mark("-Infinity", -HUGE_VAL))) continue;
    if (text.front() == '"') in_string = !in_string;
    const std::string_view taken = text.substr(0, text.front() == '\\' ? 2 : 1);
    marked += taken;
    text.remove_prefix(taken.size());
  }
  return marked;
}

class FieldSplitter final : public Json::json_sax_t {
 public:
  /// The texts have no spaces. Throws DamagedFile, or Unsupported past `max_fields` or max_json_depth.
  [[nodiscard]] static Attributes split(const std::string& text, std::size_t max_fields) {
    FieldSplitter splitter(max_fields);
    Json::sax_parse(text, &splitter);
    return std::move(splitter.fields_);
  }

  bool null() override { return add("null"); }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override {
    // The parser has put the locale's decimal point into the text.
    std::string number = text;
    std::ranges::replace(number, ',', '.');
    return add(number);
  }
  bool string(std::string& value) override { return add(Json(std::move(value)).dump()); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return (depth_ == 0 || add("{")) && descend(); }
  bool start_array(std::size_t /*size*/) override { return add("[") && descend(); }
  bool end_object() override { return close('}'); }
  bool end_array() override { return close(']'); }

  bool key(std::string& name) override {
    if (depth_ > 1) return add(Json(std::move(name)).dump() + ':');
    const auto [field, is_new] = fields_.try_emplace(name);
    if (!is_new) fail<DamagedFile>("it gives '{:.400}' twice", name);
    if (fields_.size() > max_fields_) fail<Unsupported>("it has an object of more than {} fields", max_fields_);
    field_ = &field->second;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    fail<DamagedFile>("it is not valid JSON: {}", std::string_view(error.what()).substr(0, 200));
  }

 private:
  explicit FieldSplitter(std::size_t max_fields) : max_fields_(max_fields) {}

  bool add(std::string_view text) {
    if (depth_ == 0) fail<DamagedFile>("it has no JSON object where one must be");
    if (!field_->empty() && std::string_view("[{:").find(field_->back()) == std::string_view::npos) *field_ += ',';
    *field_ += text;
    return true;
  }
  bool descend() {
    if (++depth_ > max_json_depth) fail<Unsupported>("its JSON is nested deeper than the limit of {}", max_json_depth);
    return true;
  }
  bool close(char bracket) {
    if (--depth_ > 0) *field_ += bracket;
    return true;
  }

  std::size_t max_fields_;
  Attributes fields_;
  std::string* field_ = nullptr;
  int depth_ = 0;
};

}  // namespace tstore::formats::zarr
