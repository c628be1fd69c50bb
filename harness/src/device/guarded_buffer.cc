#include "device/guarded_buffer.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

using reference::MatrixView;

constexpr int64_t kGuardBytes = 2048;
/// Offsets count from a multiple of this, which is what cudaMalloc gives.
constexpr int64_t kAlignment = 256;
/// Against an unmapped page an offset is kept only modulo this, the widest access.
constexpr int64_t kVectorBytes = 16;

/// NaN is swallowed by fmaxf, and a huge value by a multiplication with zero, so cases use both.
std::vector<std::byte> poisoned(int64_t bytes, Type type, Poison poison) {
  std::vector<std::byte> image(bytes, std::byte{0xFF});
  if (poison == Poison::nan) return image;
  const uint32_t code = format_of(type).max_code;
  const int width = bytes_of(type);
  for (int64_t i = 0; i < bytes; ++i)
    image[i] = static_cast<std::byte>(code >> 8 * (i & (width - 1)));
  return image;
}

void write_lines(const MatrixView& lines, std::byte* target, int64_t pitch) {
  const int width = bytes_of(lines.type);
#pragma omp parallel for if (lines.rows * lines.cols > 1 << 20)
  for (int64_t line = 0; line < lines.rows; ++line) {
    if (lines.col_stride == 1) {
      std::memcpy(target + line * pitch, lines.address(line, 0), lines.cols * width);
      continue;
    }
    for (int64_t i = 0; i < lines.cols; ++i) {
      std::memcpy(target + line * pitch + i * width, lines.address(line, i), width);
    }
  }
}

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, std::string name, Access access,
                             const MatrixView& values, const Tensor& place, Poison poison,
                             Fence fence)
    : device_(device),
      name_(std::move(name)),
      access_(access),
      type_(values.type),
      layout_(place.layout),
      lines_(line_length(place, values.cols, values.rows)),
      line_bytes_(line_length(place, values.rows, values.cols) * bytes_of(type_)),
      device_pitch_(place.ld != 0 ? place.ld * bytes_of(type_) : line_bytes_),
      host_pitch_(std::min(device_pitch_, line_bytes_ + 2 * kGuardBytes)) {
  const bool empty = lines_ == 0 || line_bytes_ == 0;
  if (empty) device_pitch_ = host_pitch_ = 0;

  const int64_t offset = place.offset * bytes_of(type_);
  before_ = fence == Fence::start ? offset % kAlignment : kGuardBytes + offset;
  after_ = fence == Fence::end ? -(offset + span(device_pitch_)) & (kVectorBytes - 1) : kGuardBytes;
  const int64_t total = before_ + span(device_pitch_) + after_;
  region_.reset(new Region(device.allocate(std::max<int64_t>(total, 1))),
                [&device](Region* region) { device.release(*std::unique_ptr<Region>(region)); });
  first_element_ = region_->data + (fence == Fence::end ? region_->bytes - total : 0) + before_;
  device.expose(name_, first_element_, span(device_pitch_), access != Access::input);

  sent_ = poisoned(before_ + span(host_pitch_) + after_, type_, poison);
  refill(values);
}

GuardedBuffer::~GuardedBuffer() { device_.hide(first_element_); }

int64_t GuardedBuffer::span(int64_t pitch) const {
  return lines_ == 0 || line_bytes_ == 0 ? 0 : (lines_ - 1) * pitch + line_bytes_;
}

void GuardedBuffer::refill(const MatrixView& values) {
  if (values.data != nullptr && span_bytes() > 0) {
    write_lines(layout_ == Layout::row ? values : values.transposed(), &sent_[before_],
                host_pitch_);
  }
  if (access_ == Access::input) send();
}

/// Calls `copy(device_address, host_offset, bytes)` for each run that is contiguous on both sides.
template <class Copy>
void GuardedBuffer::for_each_span(Copy copy) const {
  const auto size = static_cast<int64_t>(sent_.size());
  const int64_t runs = host_pitch_ == device_pitch_ ? 1 : lines_;
  for (int64_t run = 0; run < runs && size > 0; ++run) {
    const int64_t line = before_ + run * host_pitch_;
    const int64_t begin = run == 0 ? 0 : line - kGuardBytes;
    const int64_t end = run == runs - 1 ? size : line + line_bytes_ + kGuardBytes;
    copy(first_element_ + run * device_pitch_ + (begin - line), begin, end - begin);
  }
}

void GuardedBuffer::send() {
  for_each_span([&](std::byte* device, int64_t host, int64_t bytes) {
    device_.copy_in(device, &sent_[host], bytes);
  });
}

std::string GuardedBuffer::receive(bool elements_may_change) {
  received_.resize(sent_.size());
  for_each_span([&](const std::byte* device, int64_t host, int64_t bytes) {
    device_.copy_out(&received_[host], device, bytes);
  });

  const auto size = static_cast<int64_t>(sent_.size());
  const auto check = [&](int64_t begin, int64_t end) -> std::string {
    if (begin == end || std::memcmp(&sent_[begin], &received_[begin], end - begin) == 0) return {};
    return describe_change(
        std::mismatch(sent_.begin() + begin, sent_.end(), received_.begin() + begin).first -
        sent_.begin());
  };
  if (access_ == Access::input || !elements_may_change) return check(0, size);
  std::string change = check(0, before_) + check(size - after_, size);
  for (int64_t line = 1; line < lines_ && change.empty() && host_pitch_ > line_bytes_; ++line) {
    change = check(before_ + (line - 1) * host_pitch_ + line_bytes_, before_ + line * host_pitch_);
  }
  return change;
}

std::string GuardedBuffer::describe_change(int64_t at) const {
  const int64_t inside = at - before_;
  const int64_t past_end = at - (std::ssize(sent_) - after_);
  std::string where;
  if (inside < 0) {
    where = fmt::format("the guard {} bytes before {}", -inside, name_);
  } else if (past_end >= 0) {
    where = fmt::format("the guard {} bytes past the end of {}", past_end, name_);
  } else if (inside % host_pitch_ >= line_bytes_) {
    where = fmt::format("the padding after line {} of {}", inside / host_pitch_, name_);
  } else {
    where =
        fmt::format("element {} of line {} of {}{}", inside % host_pitch_ / bytes_of(type_),
                    inside / host_pitch_, name_,
                    access_ == Access::input ? ", an input," : ", though the call was refused,");
  }
  return fmt::format("{} was overwritten: 0x{:02X} became 0x{:02X}\n", where,
                     static_cast<int>(sent_[at]), static_cast<int>(received_[at]));
}

MatrixView GuardedBuffer::received() const { return view(received_.data() + before_, host_pitch_); }

MatrixView GuardedBuffer::view(const std::byte* first, int64_t pitch) const {
  const int width = bytes_of(type_);
  const MatrixView lines{type_, first, lines_, line_bytes_ / width, pitch / width};
  return layout_ == Layout::row ? lines : lines.transposed();
}

}  // namespace fp8check::harness
