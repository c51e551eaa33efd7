// What stands behind a Store that reads a remote, and behind its snapshots.
#pragma once

#include "store/api/catalog_impl.hpp"
#include "store/replica/remote_reader.hpp"

namespace tstore {

class RemoteImpl final : public CatalogImpl {
 public:
  /// Shows the newest version.
  [[nodiscard]] static std::shared_ptr<RemoteImpl> open(std::shared_ptr<ObjectStore> objects,
                                                        const OpenOptions& options);
  RemoteImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<const Remote> remote,
             std::shared_ptr<const ShownVersion> shown);

  /// Throws NotFound for a tag, or Expired for a generation.
  [[nodiscard]] std::shared_ptr<RemoteImpl> at(const Version& version) const;
  [[nodiscard]] const Remote& remote() const;
  [[nodiscard]] Usage usage() const;

  void with_reader(FunctionRef<void(GenerationReader&)> look) override;
  void with_draft(FunctionRef<void(Draft&)> /*change*/) override { fail_read_only(); }
  [[nodiscard]] bool writes_directly() override { fail_read_only(); }
  void close() override { closed_ = true; }
  [[noreturn]] static void fail_read_only();

 private:
  struct Local {
    std::once_flag made;
    std::unique_ptr<Connection> connection;
  };
  const std::shared_ptr<const Remote> remote_;
  const std::shared_ptr<const ShownVersion> shown_;
  PerProcess<Local> local_;
  std::atomic<bool> closed_{false};
};

}  // namespace tstore
