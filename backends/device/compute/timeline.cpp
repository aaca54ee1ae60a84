#include "tutti/backends/device/compute/timeline.hpp"

#include <algorithm>
#include <utility>

namespace tutti::compute {
namespace {

constexpr std::size_t most_markers = 512;  // Of one lane, before the caller waits for half of them.

}  // namespace

void wait_for(const Ticket& ticket) {
  if (ticket.is_pending()) ticket.lane->timeline->wait(ticket);
}

void Copying::add_to(Transfers& transfers) const {
  ++(is_upload ? transfers.uploads : transfers.downloads);
  (is_upload ? transfers.uploaded_bytes : transfers.downloaded_bytes) += size;
}

Timeline::Timeline(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {
  for (Lane& lane : lanes_) lane.timeline = this;
}

Timeline::~Timeline() { drain(); }

Handle Timeline::allocate(std::size_t size, bool pinned) {
  const std::lock_guard lock(mutex_);
  return pinned ? driver_->allocate_pinned(size) : driver_->allocate(size);
}

std::unique_lock<std::mutex> Timeline::enter(const Tickets& after) {
  for (const Ticket& ticket : after)
    if (ticket.lane->timeline != this) wait_for(ticket);
  std::unique_lock lock(mutex_);
  if (const Ticket crowded = std::exchange(crowded_, {}); crowded.is_pending()) {
    lock.unlock();
    wait(crowded);
    lock.lock();
  }
  return lock;
}

const Lane::Kept& Timeline::marker_after(const Ticket& ticket) {
  Lane& lane = *ticket.lane;
  const auto found = std::ranges::lower_bound(lane.markers, ticket.number, {}, &Lane::Kept::until);
  return found != lane.markers.end()
             ? *found
             : lane.markers.emplace_back(Lane::Kept{lane.started, lane.queue->mark()});
}

void Timeline::order(Lane& lane, const Tickets& after) {
  if (!lane.queue) lane.queue = driver_->make_queue(&lane >= &lanes_[first_kernel_lane]);
  for (const Ticket& ticket : after) {
    if (ticket.lane == &lane || !ticket.is_pending()) continue;
    const Handle& marker = marker_after(ticket).marker;
    // An input that stays the same over a chain of kernels is followed once.
    const auto recent = lane.followed.end() - std::min<std::ptrdiff_t>(std::ssize(lane.followed), 16);
    if (std::ranges::count(recent, lane.followed.end(), marker, &Lane::Kept::marker) != 0) continue;
    ticket.lane->queue->submit();
    lane.queue->follow(marker.get());
    lane.followed.push_back({lane.started + 1, marker});
  }
  for (const auto* kept : {&lane.markers, &lane.followed})
    if (kept->size() > most_markers)
      crowded_ = {&lane, std::min(lane.started, (*kept)[most_markers / 2].until)};
}

// The lane whose last command is one of `after`.
Lane* Timeline::chain_of(const Tickets& after) {
  for (Lane& lane : std::span(lanes_).subspan(first_kernel_lane))
    for (const Ticket& ticket : after)
      if (ticket.lane == &lane && ticket.number == lane.started) return &lane;
  return nullptr;
}

Lane* Timeline::idle_lane() {
  for (Lane& lane : std::span(lanes_).subspan(first_kernel_lane))
    if (lane.ended == lane.started) return &lane;
  return nullptr;
}

Lane& Timeline::lane_for_copy(const Copying& copying, const Tickets& after) {
  Lane& own = lanes_[copying.is_upload ? upload_lane : download_lane];
  if (copying.is_ahead || !driver_->has_streams) return own;
  if (Lane* chain = chain_of(after)) return *chain;
  if (!copying.is_upload || !after.empty()) return own;
  Lane* lane = opening_upload_.is_pending() && opening_upload_.lane->started == opening_upload_.number
                   ? opening_upload_.lane
                   : idle_lane();
  if (lane == nullptr) return own;
  opening_upload_ = {lane, lane->started + 1};
  return *lane;
}

Ticket Timeline::copy(const Copying& copying, const Tickets& after) {
  const auto lock = enter(after);
  Lane& lane = lane_for_copy(copying, after);
  order(lane, after);
  if (copying.is_upload)
    lane.queue->upload(copying.memory, copying.offset, copying.host, copying.size);
  else
    lane.queue->download(copying.memory, copying.offset, copying.host, copying.size);
  copying.add_to(transfers_);
  const Ticket ticket{&lane, ++lane.started};
  if (copying.is_upload || copying.is_ahead)
    marker_after(ticket);  // The caller is about to wait for any other.
  if (copying.is_ahead) lane.queue->submit();
  return ticket;
}

Lane& Timeline::lane_for_kernel(const Tickets& after) {
  if (Lane* chain = chain_of(after)) return *chain;
  if (Lane* idle = idle_lane()) return *idle;
  Lane& lane = lanes_[first_kernel_lane + turn_++ % (lanes_.size() - first_kernel_lane)];
  marker_after({&lane, lane.started});  // Or what needs that chain would wait for this one too.
  return lane;
}

Ticket Timeline::launch(Function& function, const Launch& launch, std::span<const Operand> operands,
                        const Tickets& after) {
  const auto lock = enter(after);
  Lane& lane = lane_for_kernel(after);
  order(lane, after);
  lane.queue->launch(function, launch, operands);
  return {&lane, ++lane.started};
}

void Timeline::wait(const Ticket& ticket) {
  Lane& lane = *ticket.lane;
  std::unique_lock lock(mutex_);
  if (!ticket.is_pending()) return;
  const bool is_marked = !lane.markers.empty() && lane.markers.back().until >= ticket.number;
  const Lane::Kept awaited =
      is_marked || !driver_->has_streams ? marker_after(ticket) : Lane::Kept{lane.started, nullptr};
  lock.unlock();
  if (awaited.marker)
    driver_->wait(awaited.marker.get());
  else
    lane.queue->finish();
  lock.lock();
  lane.ended = std::max(lane.ended.load(), awaited.until);
  for (auto* kept : {&lane.markers, &lane.followed})
    while (!kept->empty() && kept->front().until <= lane.ended) kept->pop_front();
}

void Timeline::finish() {
  std::array<Ticket, std::tuple_size_v<decltype(lanes_)>> last;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::transform(lanes_, last.begin(), [](Lane& lane) { return Ticket{&lane, lane.started}; });
  }
  for (const Ticket& ticket : last) wait_for(ticket);
}

void Timeline::drain() noexcept {
  try {
    finish();
  } catch (const Error&) {
    return;
  }
}

Transfers Timeline::transfers() {
  const std::lock_guard lock(mutex_);
  return transfers_;
}

}  // namespace tutti::compute
