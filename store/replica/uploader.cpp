#include "store/replica/uploader.hpp"

#include "mmap/base/checksum.hpp"

namespace tstore {
namespace {

constexpr std::size_t pack_bytes = 16 << 20;
constexpr std::size_t max_sending_bytes = 128 << 20;

}  // namespace

void Uploader::send(const PackId& pack, Scratch bytes, std::size_t size) {
  if (!sizes_there_) {
    auto& sizes = sizes_there_.emplace();
    remote_.request([&](const std::stop_token& stop) {
      remote_.objects->list(
          PackId::prefix(epoch()),
          [&](const std::string& name, std::uint64_t found) {
            sizes[name] = found;
            return true;
          },
          stop);
    });
  }
  const auto [there, is_new] = sizes_there_->emplace(pack.name(), size);
  if (!is_new && std::exchange(there->second, size) == size) return;
  requests_.wait(std::max<std::size_t>(max_sending_bytes / std::max(size, pack_bytes), 1) - 1);
  requests_.start(
      [this, pack, size, kept = std::shared_ptr<std::byte[]>(std::move(bytes))](const std::stop_token& stop) {
        remote_.objects->put(pack.name(), {kept.get(), size}, stop);
        remote_.count(size);
      });
}

Extent Packer::add(Bytes bytes, std::uint64_t checksum) {
  if (used_ + bytes.size() > pack_bytes) seal();
  if (!bytes_) bytes_ = make_scratch(std::max(pack_bytes, bytes.size()));
  const Extent extent{
      {.low = sealed_.size()}, static_cast<std::uint32_t>(used_), static_cast<std::uint32_t>(bytes.size()), checksum};
  std::ranges::copy(bytes, bytes_.get() + used_);
  used_ += bytes.size();
  contents_.field(extent.size).field(checksum);
  return extent;
}

void Packer::seal() {
  if (!bytes_) return;
  sealed_.push_back({uploader_.epoch(), checksum(contents_.bytes(), 1), checksum(contents_.bytes(), 2)});
  contents_ = {};
  uploader_.send(sealed_.back(), std::exchange(bytes_, {}), std::exchange(used_, 0));
}

void Packer::settle(Extent& extent) const {
  if (extent.pack.epoch == 0) extent.pack = sealed_.at(extent.pack.low);
}

}  // namespace tstore
