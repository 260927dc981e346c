#pragma once

#include <filesystem>
#include <string>

namespace bricks {

// A .json or .safetensors file of a Hugging Face model, which is a local folder or a name such as
// "microsoft/xclip-base-patch32".
//
// A named model's files are kept in Hugging Face's own cache, in its layout, so Python and this share them. A file that
// is not there yet is fetched from $HF_ENDPOINT with the curl program, and appears only once it is whole.
// Throws InputError if the model or the file does not exist, and Error if the download fails.
std::filesystem::path model_file(const std::string& model, const std::string& file);

}  // namespace bricks
