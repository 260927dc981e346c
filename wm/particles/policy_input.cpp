#include "wm/particles/policy_input.h"

namespace bricks {

Tensor PolicyInput::next(const Tensor& previous, const Tensor& token, const Tensor& is_first) const {
  if (kind == Kind::raw) return token;
  const Tensors before =
      split(where_flagged(is_first, concat(Tensors(parts(), token)), previous), static_cast<int>(parts()), -1);
  const Tensor average = lerp(token, before[1], smoothing);
  return kind == Kind::ema ? concat({token, average}) : concat({token, average, token - before[0]});
}

Tensor PolicyInput::along(const Tensor& tokens) const {
  if (kind == Kind::raw) return tokens;
  Scan time(tokens.extent(0));
  const Tensor input = next(time.carry(concat(Tensors(parts(), select(tokens, 0, 0)))), time.at(tokens));
  time.advance({input});
  return time.stack(input);
}

}  // namespace bricks
