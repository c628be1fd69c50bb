#include "device/guarded_buffer.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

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

GuardedBuffer::GuardedBuffer(Device& device, TensorSpec spec, const Placement& place,
                             const Matrix* values, Poison poison, GuardPage guard_page)
    : device_(device),
      spec_(std::move(spec)),
      place_(place),
      carrier_(carrier_of(spec_.type)),
      item_lines_(spec_.lines_in_an_item(place.layout) + place.gap),
      lines_(spec_.items() * item_lines_ - place.gap),
      line_bytes_(spec_.line_length(place.layout) * bytes_of(carrier_)),
      device_pitch_(place.ld != 0 ? place.ld * bytes_of(carrier_) : line_bytes_),
      host_pitch_(std::min(device_pitch_, line_bytes_ + 2 * kGuardBytes)) {
  if (std::ranges::count(spec_.shape, 0) > 0) lines_ = device_pitch_ = host_pitch_ = 0;

  const int64_t offset = place.offset * bytes_of(carrier_);
  const bool ends_at_a_page = guard_page == GuardPage::end;
  before_ = guard_page == GuardPage::start ? offset % kAlignment : kGuardBytes + offset;
  after_ = ends_at_a_page ? -(offset + span_bytes()) & (kVectorBytes - 1) : kGuardBytes;
  const int64_t total = before_ + span_bytes() + after_;
  region_.reset(new Region(device.allocate(std::max<int64_t>(total, 1))),
                [&device](Region* region) { device.release(*std::unique_ptr<Region>(region)); });
  first_element_ = region_->data + (ends_at_a_page ? region_->bytes - total : 0) + before_;
  device.expose(spec_.name, first_element_, span_bytes(), spec_.access != Access::input);

  sent_ = poisoned(before_ + span(host_pitch_) + after_, carrier_, poison);
  if (values != nullptr) refill(*values);
}

GuardedBuffer::~GuardedBuffer() { device_.hide(first_element_); }

int64_t GuardedBuffer::span(int64_t pitch) const {
  return lines_ == 0 ? 0 : (lines_ - 1) * pitch + line_bytes_;
}

MatrixView GuardedBuffer::item(int64_t index, const std::byte* first, int64_t pitch) const {
  const MatrixView lines{carrier_, first + index * item_lines_ * pitch, item_lines_ - place_.gap,
                         spec_.line_length(place_.layout), pitch / bytes_of(carrier_)};
  return place_.layout == Layout::row ? lines : lines.transposed();
}

bool GuardedBuffer::is_in_a_gap(int64_t line) const {
  return line % item_lines_ >= item_lines_ - place_.gap;
}

Argument GuardedBuffer::argument() const {
  return {spec_, place_, item(0, first_element_, device_pitch_),
          item_lines_ * device_pitch_ / bytes_of(carrier_), region_};
}

void GuardedBuffer::refill(const MatrixView& values) {
  const int64_t rows = spec_.rows();
  if (values.type != carrier_ || values.rows != spec_.items() * rows ||
      values.cols != spec_.cols()) {
    throw std::logic_error("the values of " + spec_.name + " do not fit its type and shape");
  }
  for (int64_t i = 0; lines_ > 0 && i < spec_.items(); ++i) {
    const MatrixView one = values.select_rows(i * rows, rows);
    write_lines(place_.layout == Layout::row ? one : one.transposed(),
                &sent_[before_ + i * item_lines_ * host_pitch_], host_pitch_);
  }
  if (spec_.access == Access::input) send();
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

  const int64_t size = std::ssize(sent_);
  if (spec_.access == Access::input) return change_in(0, size, ", an input,");
  if (spec_.items() != 1) gather_items();
  if (!elements_may_change) return change_in(0, size, ", though the call was refused,");
  std::string change = change_in(0, before_) + change_in(size - after_, size);
  if (change.empty()) change = change_between_lines();
  return change.empty() ? change_to_what_must_stay() : change;
}

std::string GuardedBuffer::change_between_lines() const {
  const bool has_padding = host_pitch_ > line_bytes_ || place_.gap > 0;
  for (int64_t line = 0; has_padding && line < lines_ - 1; ++line) {
    const int64_t start = before_ + line * host_pitch_;
    std::string change =
        change_in(start + (is_in_a_gap(line) ? 0 : line_bytes_), start + host_pitch_);
    if (!change.empty()) return change;
  }
  return "";
}

std::string GuardedBuffer::change_to_what_must_stay() const {
  const int64_t rows = spec_.rows();
  for (int64_t row = 0; spec_.duty && row < spec_.items() * rows; ++row) {
    const MatrixView sent = item(row / rows, sent_.data() + before_, host_pitch_);
    for (int64_t col = 0; col < spec_.cols(); ++col) {
      if (spec_.duty(row, col) != Duty::must_stay) continue;
      const int64_t at = sent.address(row % rows, col) - sent_.data();
      std::string change = change_in(at, at + bytes_of(carrier_), ", which must stay,");
      if (!change.empty()) return change;
    }
  }
  return "";
}

std::string GuardedBuffer::change_in(int64_t begin, int64_t end, std::string_view remark) const {
  if (begin == end || std::memcmp(&sent_[begin], &received_[begin], end - begin) == 0) return "";
  const int64_t at =
      std::mismatch(sent_.begin() + begin, sent_.end(), received_.begin() + begin).first -
      sent_.begin();
  const int64_t inside = at - before_;
  const int64_t past_end = at - (std::ssize(sent_) - after_);
  const std::string& name = spec_.name;
  std::string where;
  if (inside < 0) {
    where = fmt::format("the guard {} bytes before {}", -inside, name);
  } else if (past_end >= 0) {
    where = fmt::format("the guard {} bytes past the end of {}", past_end, name);
  } else if (const int64_t line = inside / host_pitch_; is_in_a_gap(line)) {
    where = fmt::format("the gap after item {} of {}", line / item_lines_, name);
  } else {
    const std::string of_item =
        spec_.items() > 1 ? fmt::format(" of item {}", line / item_lines_) : "";
    const std::string which = fmt::format("line {}{} of {}", line % item_lines_, of_item, name);
    const int64_t byte = inside % host_pitch_;
    where = byte >= line_bytes_
                ? "the padding after " + which
                : fmt::format("element {} of {}{}", byte / bytes_of(carrier_), which, remark);
  }
  return fmt::format("{} was overwritten: 0x{:02X} became 0x{:02X}\n", where,
                     static_cast<int>(sent_[at]), static_cast<int>(received_[at]));
}

void GuardedBuffer::gather_items() {
  gathered_ = Matrix(carrier_, spec_.items() * spec_.rows(), spec_.cols());
  const int64_t row_bytes = spec_.cols() * bytes_of(carrier_);
  for (int64_t i = 0; lines_ > 0 && i < spec_.items(); ++i) {
    write_lines(item(i, received_.data() + before_, host_pitch_),
                gathered_.data() + i * spec_.rows() * row_bytes, row_bytes);
  }
}

MatrixView GuardedBuffer::received() const {
  return spec_.items() == 1 ? item(0, received_.data() + before_, host_pitch_) : gathered_.view();
}

}  // namespace fp8check::harness
