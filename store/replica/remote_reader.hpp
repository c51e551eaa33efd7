// A version at a remote, as one call sees it.
#pragma once

#include "store/replica/remote_version.hpp"

namespace tstore {

/// A version with its tensors by ID.
struct ShownVersion {
  ShownVersion(const Remote& remote, const PushedVersion& pushed);

  const RemoteVersion version;
  std::map<Id, const ManifestEntry*> by_id;
};

class RemoteReader final : public GenerationReader {
 public:
  RemoteReader(Connection& connection, std::shared_ptr<const ShownVersion> shown);

  [[nodiscard]] bool is_remote() const override { return true; }
  [[nodiscard]] Payloads fetch(const Descriptor& tensor, std::span<const std::string> keys) override;
  [[nodiscard]] std::string location() const override { return version_.remote.objects->location(); }
  [[nodiscard]] DescriptorPointer find(std::string_view name) override;
  [[nodiscard]] DescriptorPointer descriptor(Id tensor) override;
  [[nodiscard]] std::vector<std::string> keys(std::string_view prefix) override;
  [[nodiscard]] std::size_t count() override { return keys({}).size(); }
  [[nodiscard]] Attributes attrs(Id owner) override { return attrs_of(owner); }
  [[nodiscard]] std::optional<std::string> attr(Id owner, std::string_view key) override;
  [[nodiscard]] std::vector<index::Address> locate(const Descriptor& tensor,
                                                   std::span<const std::string> keys) override;
  void for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit) override;

 private:
  [[nodiscard]] const Attributes& attrs_of(Id owner) const;
  [[nodiscard]] const ManifestEntry& entry_of(Id tensor) const { return *shown_->by_id.at(tensor); }

  const std::shared_ptr<const ShownVersion> shown_;
  const RemoteVersion& version_;
};

}  // namespace tstore
