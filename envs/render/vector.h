#pragma once

#include <concepts>

#include "envs/render/lanes.h"

namespace bricks::render {

// A point, a direction or a colour (red, green, blue). Operations may mix one value with a value per lane.
template <class T>
struct Triple {
  T x{}, y{}, z{};

  bool operator==(const Triple&) const = default;
};
template <class T>
Triple(T, T, T) -> Triple<T>;

using Vector = Triple<float>;
using Vectors = Triple<Floats>;
using Color = Vector;
using Colors = Vectors;

template <class T>
concept Factor = std::same_as<T, float> || std::same_as<T, Floats>;

template <class A, class B>
auto operator+(const Triple<A>& a, const Triple<B>& b) {
  return Triple{a.x + b.x, a.y + b.y, a.z + b.z};
}
template <class A, class B>
auto operator-(const Triple<A>& a, const Triple<B>& b) {
  return Triple{a.x - b.x, a.y - b.y, a.z - b.z};
}
template <class A, class B>
auto operator*(const Triple<A>& a, const Triple<B>& b) {
  return Triple{a.x * b.x, a.y * b.y, a.z * b.z};
}
template <class A, Factor B>
auto operator*(const Triple<A>& a, B factor) {
  return Triple{a.x * factor, a.y * factor, a.z * factor};
}
template <class A, class B>
auto dot(const Triple<A>& a, const Triple<B>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
template <class T>
Triple<T> reciprocal(const Triple<T>& a) {
  return {1 / a.x, 1 / a.y, 1 / a.z};
}
template <class T>
Triple<T> cross(const Triple<T>& a, const Triple<T>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

inline float length(const Vector& a) { return std::sqrt(dot(a, a)); }
inline Vector normalized(const Vector& a) { return a * (1 / length(a)); }
inline Vectors normalized(const Vectors& a) { return a * (1 / sqrt(dot(a, a))); }

inline Vectors splat(const Vector& a) { return {splat(a.x), splat(a.y), splat(a.z)}; }
inline Vectors abs(const Vectors& a) { return {abs(a.x), abs(a.y), abs(a.z)}; }
inline Vectors lerp(const Vectors& a, const Vectors& b, Floats weight) { return a + (b - a) * weight; }
inline Vectors select(Mask mask, const Vectors& a, const Vectors& b) {
  return {mask ? a.x : b.x, mask ? a.y : b.y, mask ? a.z : b.z};
}
inline Colors saturate(const Colors& a) { return {min(a.x, 1.F), min(a.y, 1.F), min(a.z, 1.F)}; }

// Colours in [0, 1] to and from one word each, with red in the lowest byte.
inline Ints pack(const Colors& colors) {
  auto level = [](Floats channel) { return truncate(clamp(channel, 0.F, 1.F) * 255 + 0.5F); };
  return level(colors.x) | level(colors.y) << 8 | level(colors.z) << 16;
}
inline Colors unpack(Ints words) {
  return Colors{to_floats(words & 255), to_floats(words >> 8 & 255), to_floats(words >> 16 & 255)} * (1.F / 255);
}

// Three orthonormal axes.
struct Axes {
  Vector x, y, z;

  template <class T>
  Triple<T> to_local(const Triple<T>& world) const {
    return {dot(world, x), dot(world, y), dot(world, z)};
  }
  template <class T>
  Triple<T> to_world(const Triple<T>& local) const {
    return x * local.x + y * local.y + z * local.z;
  }
};

}  // namespace bricks::render
