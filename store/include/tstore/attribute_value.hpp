// An attribute's value with its type, in place of the JSON text that it is stored as.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tstore/view.hpp>

namespace tstore {

/// docs/format.md gives the JSON of the types that JSON lacks.
class AttributeValue {
 public:
  /// Numbers, bools, dates or durations, of any shape.
  AttributeValue(const View& elements);
  template <Element T>
  AttributeValue(T number) : AttributeValue(View(number)) {}
  /// These throw InvalidArgument for text that is not UTF-8.
  AttributeValue(const std::string& text);
  AttributeValue(const char* text) : AttributeValue(std::string(text)) {}
  [[nodiscard]] static AttributeValue of_texts(const std::vector<std::string>& texts);
  [[nodiscard]] static AttributeValue of_bytes(std::string_view bytes);
  [[nodiscard]] static AttributeValue of_json(std::string json);

  // Each gives nothing for a value of another kind.

  /// Plain JSON gives bool, int64, uint64 or float64, if one of those holds it exactly and its lists are regular.
  [[nodiscard]] std::optional<View> elements() const;
  [[nodiscard]] std::optional<std::string> text() const;
  /// Of a flat list.
  [[nodiscard]] std::optional<std::vector<std::string>> texts() const;
  [[nodiscard]] std::optional<std::string> bytes() const;

  [[nodiscard]] const std::string& json() const { return json_; }
  /// For readers that know only JSON: the same values without their type. NaN and infinity keep their marks.
  [[nodiscard]] std::string untyped_json() const;

 private:
  AttributeValue() = default;

  std::string json_;
};

}  // namespace tstore
