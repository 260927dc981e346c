#include "envs/physics.h"

#include "tests/support.h"

namespace bricks {

TEST_SUITE("envs") {
  TEST_CASE("what MuJoCo would log, reset or exit on is thrown") {
    using doctest::Contains;
    Physics physics(compile_model("suite/pendulum.xml", {}));

    physics.data().qfrc_applied[0] = 1e30;
    CHECK_THROWS_WITH_AS(physics.step(2), Contains("unstable"), Error);
    CHECK_THROWS_WITH_AS(physics.step(1), Contains("unstable"), Error);  // MuJoCo has reset itself by now.
    physics.clear();
    CHECK_NOTHROW(physics.step(1));

    CHECK_THROWS_WITH_AS(mj_stackAllocByte(&physics.data(), size_t{1} << 40, 8), Contains("MuJoCo failed"), Error);
    CHECK_THROWS_WITH_AS(physics.sensor("absent"), Contains("no sensor named 'absent'"), Error);
    auto spoil = [](mjSpec& spec) { mjs_asGeom(mjs_findElement(&spec, mjOBJ_GEOM, "pole"))->size[0] = -1; };
    CHECK_THROWS_WITH_AS(compile_model("suite/pendulum.xml", spoil), Contains("pendulum.xml. MuJoCo cannot compile"),
                         Error);
    CHECK_FALSE(std::filesystem::exists("MUJOCO_LOG.TXT"));
  }
}

}  // namespace bricks
