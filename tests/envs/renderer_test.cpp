#include "envs/render/renderer.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>

#include "envs/physics.h"
#include "envs/render/intersections.h"
#include "tests/support.h"

namespace bricks {
namespace {

std::shared_ptr<const mjModel> compile_world(const std::string& world) {
  // The camera looks down from 2 m and sees +-2 m of the plane z = 0. The headlight is all ambient.
  const std::string text = fmt::format(
      R"(<mujoco><visual><headlight ambient=".2 .2 .2" diffuse="0 0 0" specular="0 0 0"/></visual><statistic extent="2"/>
         <asset><hfield name="hills" nrow="3" ncol="4" size=".8 .6 .5 .2" elevation="0 3 1 2  4 0 5 1  1 2 0 3"/>
           <hfield name="ridge" nrow="2" ncol="9" size="2 2 .5 .1" elevation="0 0 1 0 0 0 0 0 0  0 0 1 0 0 0 0 0 0"/>
           <mesh name="ring" builtin="supertorus" params="24 .4 1 1" scale=".4 .4 .4"/>
           <mesh name="wedge" vertex="0 0 0  .9 0 0  0 .5 0  0 0 .4"/>
           <mesh name="cube" vertex="-1 -1 -1  1 -1 -1  -1 1 -1  1 1 -1  -1 -1 1  1 -1 1  -1 1 1  1 1 1" scale=".3 .3 .3"/>
           <hfield name="level" nrow="2" ncol="2" size="1.5 1 .5 .1"/>
           <texture name="tiles" type="2d" builtin="checker" rgb1="1 0 0" rgb2="0 0 1" width="64" height="64"/>
           <material name="tiles" texture="tiles" texrepeat="2 2"/><material name="mirror" reflectance=".5"/>
         </asset>
         <worldbody><camera pos="0 0 2" fovy="90"/>{}</worldbody></mujoco>)",
      world);
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(mj_parseXMLString(text.c_str(), nullptr, nullptr, 0),
                                                               mj_deleteSpec);
  REQUIRE(spec != nullptr);
  return compile_spec(*spec);
}

struct Studio {
  Studio(const std::string& world, int size)
      : physics(compile_world(world)), resources(physics.model()), renderer(physics.model(), resources, 0, size) {}

  Array frame() { return renderer.frame(physics.model(), physics.data()); }
  Array segmentation() { return renderer.segmentation(physics.model(), physics.data()); }
  Array body_mask() { return renderer.body_mask(physics.model(), physics.data()); }

  // What MuJoCo's own ray through a pixel's centre meets first, and at what depth.
  std::pair<int, double> cast(int size, int row, int column) {
    const std::array<double, 3> eye = {0, 0, 2};
    const std::array<double, 3> direction = {(2.0 * column + 1) / size - 1, 1 - (2.0 * row + 1) / size, -1};
    int geom = -1;
    const double depth =
        mj_ray(&physics.model(), &physics.data(), eye.data(), direction.data(), nullptr, true, -1, &geom, nullptr);
    return {geom, depth};
  }

  Physics physics;
  render::Resources resources;
  render::Renderer renderer;
};

}  // namespace

TEST_SUITE("envs") {
  TEST_CASE("segmentation agrees with MuJoCo's own rays for every kind of solid, at an odd size") {
    constexpr int kSize = 101;
    Studio studio(R"(<geom type="plane" size="1.9 1.5 1"/>
                     <geom type="box" size=".3 .2 .1" pos="-.7 .6 .4" euler="20 30 40"/>
                     <geom type="cylinder" size=".2 .3" pos=".6 .6 .4" euler="50 20 0"/>
                     <geom type="ellipsoid" size=".4 .2 .1" pos="-.6 -.6 .3" euler="10 40 70"/>
                     <geom type="capsule" size=".1 .4" pos=".5 -.5 .3" euler="70 50 0"/>
                     <geom type="sphere" size=".2" pos=".4 -.7 .3"/>
                     <geom type="capsule" size=".1 .3"/>)",
                  kSize);
    const Array labels = studio.segmentation();
    int different = 0;
    for (int row = 0; row < kSize; ++row) {
      for (int column = 0; column < kSize; ++column) {
        const int geom = studio.cast(kSize, row, column).first;
        different += labels.as<int32_t>()[row * kSize + column] != geom ? 1 : 0;
      }
    }
    CHECK(different == 0);
  }

  TEST_CASE("a lit floor and a shadow have the colours that the lighting formula gives") {
    Studio studio(R"(<light directional="true" dir="1 0 -1" diffuse=".5 .5 .5" specular="0 0 0"/>
                     <geom type="plane" size="0 0 1" rgba="1 .5 0 1"/><geom size=".2" pos="0 0 1"/>)",
                  64);
    const std::vector<float> frame = studio.frame().floats();
    auto pixel = [&](int column) { return std::span(frame).subspan(size_t{3} * (32 * 64 + column), 3); };
    const double lit = 255 * (0.2 + 0.5 / std::numbers::sqrt2);
    CHECK(pixel(16)[0] == std::round(lit));  // x = -1
    CHECK(pixel(16)[1] == std::round(lit / 2));
    CHECK(pixel(16)[2] == 0);
    CHECK(pixel(48)[0] == std::round(255 * 0.2));  // x = 1, where the ball's shadow falls.
  }

  TEST_CASE("the body mask holds the geoms that move, and not those of the world or of furniture") {
    // The top of the body's box spans the right half of the picture.
    const std::string world = R"(<geom type="plane" size="3 3 1"/><geom size=".3" pos="-1 0 0"/>
                                 <body pos="-1 1 0"><geom size=".3"/></body>
                                 <body><joint/><geom type="box" size="2 4 .1" pos="2 0 0"/></body>)";
    for (int size : {2, 20, 64, 70}) {
      CAPTURE(size);
      std::vector<uint8_t> expected(size_t{1} * size * size);
      for (int pixel = 0; pixel < size * size; ++pixel) expected[pixel] = pixel % size >= size / 2 ? 1 : 0;
      CHECK(Studio(world, size).body_mask() == Array(expected, {size, size}));
    }
  }

  TEST_CASE("meshes and height fields lie where MuJoCo's own rays meet them") {
    constexpr int kSize = 101;
    Studio studio(R"(<geom type="mesh" mesh="ring" pos="-.8 .7 .3" euler="50 20 0"/>
                     <geom type="mesh" mesh="wedge" pos="-.9 -.8 .2" euler="10 30 20"/>
                     <geom type="hfield" hfield="hills" pos=".9 .8 -.3" euler="-20 25 10"/>
                     <geom type="hfield" hfield="hills" pos=".8 -.9 0" euler="150 20 0"/>)",
                  kSize);
    const Array labels = studio.segmentation();
    render::SceneReader reader(studio.physics.model(), studio.resources, 0);
    const render::Scene& scene = reader.read(studio.physics.model(), studio.physics.data(), kSize);
    std::array<int, 4> pixels{};
    int different = 0;
    double largest_error = 0;
    for (int row = 0; row < kSize; ++row) {
      for (int column = 0; column < kSize; ++column) {
        const auto [geom, depth] = studio.cast(kSize, row, column);
        different += labels.as<int32_t>()[row * kSize + column] != geom ? 1 : 0;
        if (geom < 0) continue;
        ++pixels[geom];
        auto centre = [](int pixel) { return render::splat(static_cast<float>(pixel) + 0.5F); };
        const render::Rays rays{splat(scene.camera.eye), scene.camera.direction(centre(column), centre(row))};
        const float ours = first_hit(scene.solids[geom], rays, render::splat(0), render::splat(9)).distance[0];
        largest_error = std::max(largest_error, std::abs(ours - depth));
      }
    }
    CHECK(different == 0);
    CHECK(largest_error < 1e-4);
    for (const int count : pixels) CHECK(count > 100);
  }

  TEST_CASE("a cube of triangles is lit, shadowed and mirrored as a box is") {
    auto picture = [](const char* shape) {
      return Studio(fmt::format(
                        R"(<light directional="true" dir="1 .3 -1"/><geom type="plane" size="0 0 1" material="mirror"/>
                                   <geom {} pos=".4 .2 .6" euler="20 30 10" rgba="1 .5 0 1"/>)",
                        shape),
                    64)
          .frame()
          .floats();
    };
    const auto box = picture(R"(type="box" size=".3 .3 .3")"), mesh = picture(R"(type="mesh" mesh="cube")");
    const auto nothing = picture(R"(size=".001")");
    int changed = 0, different = 0;
    for (size_t index = 0; index < box.size(); ++index) {
      changed += std::abs(box[index] - nothing[index]) > 4 ? 1 : 0;
      different += std::abs(box[index] - mesh[index]) > 4 ? 1 : 0;
    }
    CHECK(changed > 1000);
    CHECK(different < changed / 20);  // Pixels on an edge, where a mesh is shaded off the centre.
  }

  TEST_CASE("a height field shades itself") {
    // The ridge at x = -1 is 0.5 high, so its shadow ends at x = 0.
    Studio studio(R"(<light directional="true" dir="2 0 -1" diffuse=".5 .5 .5" specular="0 0 0"/>
                     <geom type="hfield" hfield="ridge" rgba="1 1 1 1"/>)",
                  64);
    const std::vector<float> frame = studio.frame().floats();
    auto red = [&](int column) { return frame[size_t{3} * (32 * 64 + column)]; };
    for (int column = 26; column < 31; ++column) CHECK(red(column) == std::round(255 * 0.2));
    for (int column = 33; column < 63; ++column) CHECK(red(column) == std::round(255 * (0.2 + 0.5 / std::sqrt(5))));
  }

  TEST_CASE("a level height field is textured as a plane is") {
    const auto plane = Studio(R"(<geom type="plane" size="1.5 1 1" material="tiles"/>)", 64).frame().floats();
    const auto field = Studio(R"(<geom type="hfield" hfield="level" material="tiles"/>)", 64).frame().floats();
    float largest_error = 0;  // A mesh is shaded off the pixel's centre, which shows where two tiles meet.
    for (const int row : {20, 28, 36, 44}) {
      for (const int column : {14, 26, 38, 50}) {
        const int red = 3 * (row * 64 + column);
        largest_error = std::max({largest_error, std::abs(plane[red] - field[red]), field[red + 1]});
      }
    }
    CHECK(largest_error == 0);
  }

  TEST_CASE("no moving part is hidden by its group or behind glass") {
    auto seen = [](const char* world) { return Studio(world, 65).segmentation().as<int32_t>()[65 * 65 / 2]; };
    CHECK(seen(R"(<body><freejoint/><geom size=".3" group="3"/></body>)") == 0);
    CHECK(seen(R"(<body><freejoint/><geom size=".3" group="3"/><body><geom size=".1" group="2"/></body></body>)") == 1);
    CHECK(seen(R"(<geom size=".3" group="3"/>)") == render::kSky);
    CHECK(seen(R"(<body mocap="true"><geom size=".3" group="3"/></body>)") == render::kSky);
    CHECK(seen(R"(<body mocap="true"><geom size=".3" rgba="1 1 1 .2"/></body>)") == render::kSky);
    CHECK(seen(R"(<geom size=".5" rgba="1 1 1 .2"/><body><freejoint/><geom size=".3" rgba="1 1 1 .2"/>
                    <site size=".4" rgba="1 0 0 .3"/></body>)") == 1);
  }

  TEST_CASE("what cannot be drawn is an error, never invisible") {
    const char* cloth =
        R"(<flexcomp name="cloth" type="grid" dim="2" count="2 2 1" spacing=".1 .1 .1"><edge equality="true"/></flexcomp>)";
    CHECK_THROWS_WITH_AS(Studio(cloth, 64).frame(), doctest::Contains("cannot draw the flex \"cloth\""), InputError);
  }
}

}  // namespace bricks
