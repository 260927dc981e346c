#include "rl/language/prompt_files.h"

#include <fmt/core.h>
#include <gif_lib.h>

#include <algorithm>
#include <cmath>
#include <deque>

#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_MAX_DIMENSIONS 8192
#include <stb/stb_image.h>

#include "rl/language/grounding.h"
#include "tensor/io/files.h"
#include "tensor/io/npy.h"
#include "tensor/io/npz.h"
#include "tensor/ops.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

using Frames = std::deque<Array>;  // Each u8 [H, W, 3].

constexpr size_t kLargestFile = 1 << 30;
constexpr int64_t kMostAnimatedPixels = int64_t{1} << 31;

[[noreturn]] void refuse_prompt(const fs::path& file, const std::string& reason) {
  throw InputError(fmt::format("cannot use {} as a prompt: {}.", file.string(), reason));
}

Frames episode_frames(const fs::path& file) {
  for (const auto& [key, stored] : read_npz(file, {"image", "observation"})) {
    const Shape& shape = stored.shape();
    if (stored.dtype() != DType::u8 || shape.size() != 4 || stored.size() == 0 || (shape[1] != 3 && shape[3] != 3))
      continue;
    const Tensor all = shape[3] == 3 ? Tensor(stored) : permute(Tensor(stored), {0, 2, 3, 1});
    Frames frames;
    for (int64_t row = std::max<int64_t>(0, shape[0] - kClipFrames); row < shape[0]; ++row)
      frames.push_back(select(all, 0, row).array());
    return frames;
  }
  refuse_prompt(file,
                "it holds no 8-bit colour frames under \"image\" or \"observation\". Give an episode that was recorded "
                "from pixels");
}

// Paints the GIF's next image on the canvas. Gives false if it is damaged.
bool paint(GifFileType& gif, int transparent, Array& canvas) {
  const GifImageDesc& image = gif.Image;
  const ColorMapObject* colours = image.ColorMap ? image.ColorMap : gif.SColorMap;
  if (!colours || image.Width < 1 || image.Left + image.Width > gif.SWidth || image.Top + image.Height > gif.SHeight)
    return false;
  std::vector<GifPixelType> line(image.Width);
  using Passes = std::vector<std::pair<int, int>>;  // The first row, and the step.
  for (const auto& [first, step] : image.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int64_t row = first; row < image.Height; row += step) {
      if (DGifGetLine(&gif, line.data(), image.Width) != GIF_OK) return false;
      uint8_t* pixel = &canvas.as<uint8_t>()[3 * ((image.Top + row) * gif.SWidth + image.Left)];
      for (const GifPixelType index : line) {
        if (index != transparent && index < colours->ColorCount) std::memcpy(pixel, &colours->Colors[index], 3);
        pixel += 3;
      }
    }
  }
  return true;
}

// Reads an extension block, which may say how the next image is drawn. Gives false if it is damaged.
bool read_extension(GifFileType& gif, GraphicsControlBlock& control) {
  int code = 0;
  GifByteType* block = nullptr;
  if (DGifGetExtension(&gif, &code, &block) != GIF_OK) return false;
  if (code == GRAPHICS_EXT_FUNC_CODE && block) DGifExtensionToGCB(block[0], block + 1, &control);
  while (block) {
    if (DGifGetExtensionNext(&gif, &block) != GIF_OK) return false;
  }
  return true;
}

Frames animation_frames(const fs::path& file) {
  const auto close = [](GifFileType* opened) { DGifCloseFile(opened, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpenFileName(file.c_str(), nullptr));
  const auto expect = [&](bool is_sound) {
    if (!is_sound)
      refuse_prompt(file,
                    "it is a damaged GIF, or larger than 8192 pixels a side or 2^31 in all. Save it again, smaller");
  };
  expect(gif && std::min(gif->SWidth, gif->SHeight) > 0 && std::max(gif->SWidth, gif->SHeight) <= STBI_MAX_DIMENSIONS);
  constexpr GraphicsControlBlock kPlain = {DISPOSAL_UNSPECIFIED, false, 0, NO_TRANSPARENT_COLOR};
  GraphicsControlBlock control = kPlain;
  Array canvas(DType::u8, {gif->SHeight, gif->SWidth, 3});
  Frames frames;
  for (GifRecordType record = UNDEFINED_RECORD_TYPE; record != TERMINATE_RECORD_TYPE;) {
    expect(DGifGetRecordType(gif.get(), &record) == GIF_OK);
    if (record == EXTENSION_RECORD_TYPE) expect(read_extension(*gif, control));
    if (record != IMAGE_DESC_RECORD_TYPE) continue;
    expect(DGifGetImageDesc(gif.get()) == GIF_OK && gif->ImageCount * (canvas.size() / 3) <= kMostAnimatedPixels);
    expect(paint(*gif, control.TransparentColor, frames.emplace_back(canvas)));
    if (control.DisposalMode != DISPOSE_PREVIOUS || gif->ImageCount == 1) canvas = frames.back();
    for (int64_t row = 0; control.DisposalMode == DISPOSE_BACKGROUND && row < gif->Image.Height; ++row) {
      std::fill_n(&canvas.as<uint8_t>()[3 * ((gif->Image.Top + row) * gif->SWidth + gif->Image.Left)],
                  3 * gif->Image.Width, 0);
    }
    if (frames.size() > kClipFrames) frames.pop_front();
    control = kPlain;
  }
  expect(!frames.empty());
  return frames;
}

// Cameras store a photograph as the sensor lay, with an Exif entry from 1 to 8 that says how to turn it.
Tensor upright(Tensor image, std::string_view content) {
  using namespace std::string_view_literals;
  const size_t exif = content.substr(0, 1 << 16).find("Exif\0\0"sv);
  if (exif == std::string_view::npos) return image;
  const std::string_view entries = content.substr(exif + 6, 1024);
  const std::string_view entry =
      entries.starts_with("II") ? "\x12\x01\x03\0\x01\0\0\0"sv : "\x01\x12\0\x03\0\0\0\x01\0"sv;
  const size_t at = entries.find(entry);
  const int turn = at != std::string_view::npos && at + entry.size() < entries.size() ? entries[at + entry.size()] : 1;
  if (turn >= 5 && turn <= 8) image = transpose(image, 0, 1);
  if (turn == 2 || turn == 3 || turn == 6 || turn == 7) image = flip(image, 1);
  return turn == 3 || turn == 4 || turn == 7 || turn == 8 ? flip(image, 0) : image;
}

Array still_image(const fs::path& file, std::string_view content) {
  int width = 0, height = 0, channels = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(content.data()), static_cast<int>(content.size()), &width,
                            &height, &channels, 3),
      stbi_image_free);
  if (!pixels)
    refuse_prompt(file,
                  "it is damaged, larger than 8192 pixels a side, or of another kind. Give an episode (.npz), a GIF, a "
                  "PNG or a JPEG");
  Array image(DType::u8, {height, width, 3});
  std::copy_n(pixels.get(), image.size(), image.as<uint8_t>().data());
  return upright(Tensor(image), content).array();
}

}  // namespace

Array read_prompt_clip(const fs::path& file) {
  const std::string content = read_file(file, kLargestFile);
  Frames frames = content.starts_with("PK")
                      ? episode_frames(file)
                      : (content.starts_with("GIF") ? animation_frames(file) : Frames{still_image(file, content)});
  while (frames.size() < kClipFrames) frames.push_front(frames.front());
  return stack(Tensors(frames.begin(), frames.end())).array();
}

Array read_prompt_vector(const fs::path& file, int64_t width) {
  const std::string content = read_file(file, kLargestFile);
  Array stored;
  try {
    stored = parse_npy(content);
  } catch (const InputError& error) {
    refuse_prompt(file, fmt::format("{}. Save the vector with numpy.save", error.what()));
  }
  if (stored.shape() != Shape{width} && stored.shape() != Shape{1, width}) {
    refuse_prompt(file, fmt::format("it is {}. Give one embedding of {} numbers", to_string(stored.shape()), width));
  }
  const std::vector<float> values = stored.floats();
  if (std::ranges::count(values, 0.f) == width ||
      !std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    refuse_prompt(file, "it is all zeros, or holds NaN or infinity. Give a clip's embedding");
  }
  return {values, {width}};
}

}  // namespace bricks
