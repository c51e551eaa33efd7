#include "tools/cli/written_parts.hpp"

#include <algorithm>

#include "tools/cli/interrupt.hpp"

namespace tstore::cli {
namespace {

/// The positions that a slice takes on one axis of the tensor: a range, or else a list.
struct Track {
  Slice::Positions range{};
  std::vector<std::int64_t> list;
  /// The slice's axis that runs along them, if they are several.
  std::optional<std::size_t> axis;
};

std::vector<Track> tracks_of(const Selection& spelled_out, const Shape& shape) {
  std::vector<Track> tracks;
  for (const Index& index : spelled_out.items()) {
    if (std::holds_alternative<Ellipsis>(index) || std::holds_alternative<NewAxis>(index)) continue;
    const std::int64_t extent = shape[tracks.size()];
    const auto from_start = [&](std::int64_t position) { return position < 0 ? position + extent : position; };
    Track& track = tracks.emplace_back();
    if (const auto* slice = std::get_if<Slice>(&index)) {
      track.range = slice->on_axis(extent);
    } else if (const auto* list = std::get_if<Indices>(&index)) {
      track.list = list->positions.to_vector<std::int64_t>();
      std::ranges::transform(track.list, track.list.begin(), from_start);
    } else {
      track.range = {from_start(std::get<std::int64_t>(index)), 1, 1};
    }
  }
  return tracks;
}

std::vector<Track> tracks_of(const formats::Region& region, const Shape& shape) {
  std::vector<Track> tracks = tracks_of(region.select(region.whole()), shape);
  // Cutting one axis of the region short shows which tracks run along it.
  for (std::size_t axis = 0; axis < region.shape().size(); ++axis) {
    Box cut = region.whole();
    cut.shape[axis] = 1;
    const std::vector<Track> shorter = tracks_of(region.select(cut), shape);
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      if (shorter[i].range.count < tracks[i].range.count || shorter[i].list.size() < tracks[i].list.size()) {
        tracks[i].axis = axis;
      }
    }
  }
  return tracks;
}

/// How many of a range's first positions come before it reaches `edge`, which lies between edge - 1 and edge.
std::int64_t steps_before(const Slice::Positions& range, std::int64_t edge) {
  const std::int64_t distance = range.step > 0 ? edge - range.start : range.start - edge + 1;
  return distance <= 0 ? 0 : std::min((distance - 1) / std::abs(range.step) + 1, range.count);
}

void visit_parts_in(const Box& chunk, const std::vector<Track>& tracks, Box part, FunctionRef<void(const Box&)> visit) {
  const Track* listed = nullptr;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const Track& track = tracks[i];
    if (!track.list.empty()) {
      listed = &track;
      continue;
    }
    const std::int64_t near = steps_before(track.range, chunk.origin[i]);
    const std::int64_t far = steps_before(track.range, chunk.origin[i] + chunk.shape[i]);
    if (near == far) return;
    if (!track.axis) continue;
    part.origin[*track.axis] = std::min(near, far);
    part.shape[*track.axis] = std::abs(far - near);
  }
  if (listed == nullptr) return visit(part);

  // Lists pick points together, and each run of points within the chunk is a part.
  const std::int64_t points = std::ssize(listed->list);
  const auto is_inside = [&](std::int64_t point) {
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      if (tracks[i].list.empty()) continue;
      const std::int64_t offset = tracks[i].list[point] - chunk.origin[i];
      if (offset < 0 || offset >= chunk.shape[i]) return false;
    }
    return true;
  };
  for (std::int64_t point = 0; point < points; ++point) {
    const std::int64_t first = point;
    while (point < points && is_inside(point)) ++point;
    if (point == first) continue;
    if (listed->axis) {
      part.origin[*listed->axis] = first;
      part.shape[*listed->axis] = point - first;
    }
    visit(part);
  }
}

}  // namespace

void for_each_written_part(const Source& source, FunctionRef<void(const Box&)> visit) {
  const std::vector<Track> tracks = tracks_of(source.region, source.info.shape);
  source.tensor.for_each_written([&](const Box& chunk) {
    check_interrupt();
    visit_parts_in(chunk, tracks, source.region.whole(), visit);
  });
}

}  // namespace tstore::cli
