#pragma once

#include <string>
#include <vector>

namespace bricks::spelling {

// The candidate that is most like `name`, or "" if there are none.
std::string nearest_name(const std::string& name, const std::vector<std::string>& candidates);

// Throws InputError: `unknown agent "dremer"; did you mean "dreamer"?`, where `kind` is "agent".
[[noreturn]] void throw_unknown_name(const std::string& kind, const std::string& name,
                                     const std::vector<std::string>& candidates);

}  // namespace bricks::spelling
