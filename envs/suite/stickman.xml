<!-- The measures are those of GenRL's Stickman (Mazzaglia et al., 2024). x is forward; metres and degrees. -->
<mujoco model="stickman">
  <include file="./common/visual.xml"/>
  <include file="./common/skybox.xml"/>
  <include file="./common/materials.xml"/>
  <option timestep="0.0025"/>
  <statistic center="0 0 1" extent="2"/>

  <default>
    <geom friction="0.7 0.1 0.1"/>
    <default class="figure">
      <geom type="capsule" material="self" conaffinity="0"/> <!-- Its parts touch only the floor. -->
      <default class="thigh"><geom size="0.05 0.225" pos="0 0 -0.225"/></default>
      <default class="shin"><geom size="0.04 0.25"/></default>
      <default class="foot"><geom size="0.04 0.1" zaxis="1 0 0"/></default>
      <default class="arm"><geom size="0.04 0.135" pos="0 0 -0.135"/></default>
      <default class="forearm"><geom size="0.035 0.15"/></default>
      <default class="hand"><geom type="sphere" size="0.05"/></default>
    </default>
    <default class="driven">
      <joint axis="0 -1 0" armature="0.01" damping="0.1" solimplimit="0 0.99 0.01"/>
      <motor ctrlrange="-1 1"/>
      <default class="hip"><joint range="-20 100"/><motor gear="100"/></default>
      <default class="knee"><joint range="-150 0" pos="0 0 0.25"/><motor gear="50"/></default>
      <default class="ankle"><joint range="-45 45" pos="-0.06 0 0"/><motor gear="20"/></default>
      <default class="shoulder"><joint range="-20 100"/><motor gear="100"/></default>
      <default class="elbow"><joint range="0 150" pos="0 0 0.15"/><motor gear="50"/></default>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" material="grid" size="250 0.8 0.2" pos="248 0 0"/>
    <body name="torso" childclass="figure" pos="0 0 1.25">
      <camera name="side" mode="trackcom" pos="0 -2.25 1" euler="60 0 0"/>
      <light mode="trackcom" pos="0 0 2"/>
      <joint name="rootz" type="slide" axis="0 0 1"/>
      <joint name="rootx" type="slide" axis="1 0 0"/>
      <joint name="rooty" axis="0 1 0"/>
      <geom size="0.06 0.25"/>
      <body name="neck" pos="0 0 0.35">
        <geom size="0.045 0.045"/>
        <body name="head" pos="0 0 0.1"><geom type="sphere" size="0.1"/></body>
      </body>
      <body name="right_thigh" pos="0 -0.05 -0.25">
        <joint class="hip" name="right_hip"/>
        <geom class="thigh"/>
        <body name="right_leg" pos="0 0 -0.7">
          <joint class="knee" name="right_knee"/>
          <geom class="shin"/>
          <body name="right_foot" pos="0.06 0 -0.25">
            <joint class="ankle" name="right_ankle"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="left_thigh" pos="0 0.05 -0.25">
        <joint class="hip" name="left_hip"/>
        <geom class="thigh"/>
        <body name="left_leg" pos="0 0 -0.7">
          <joint class="knee" name="left_knee"/>
          <geom class="shin"/>
          <body name="left_foot" pos="0.06 0 -0.25">
            <joint class="ankle" name="left_ankle"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="left_arm" pos="0 0.05 0.2">
        <joint class="shoulder" name="left_shoulder"/>
        <geom class="arm"/>
        <body name="left_forearm" pos="0 0 -0.45">
          <joint class="elbow" name="left_elbow"/>
          <geom class="forearm"/>
          <body name="left_hand" pos="0 0 -0.15"><geom class="hand"/></body>
        </body>
      </body>
      <body name="right_arm" pos="0 -0.05 0.2">
        <joint class="shoulder" name="right_shoulder"/>
        <geom class="arm"/>
        <body name="right_forearm" pos="0 0 -0.45">
          <joint class="elbow" name="right_elbow"/>
          <geom class="forearm"/>
          <body name="right_hand" pos="0 0 -0.15"><geom class="hand"/></body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor class="hip" joint="right_hip"/>
    <motor class="knee" joint="right_knee"/>
    <motor class="ankle" joint="right_ankle"/>
    <motor class="hip" joint="left_hip"/>
    <motor class="knee" joint="left_knee"/>
    <motor class="ankle" joint="left_ankle"/>
    <motor class="shoulder" joint="left_shoulder"/>
    <motor class="elbow" joint="left_elbow"/>
    <motor class="shoulder" joint="right_shoulder"/>
    <motor class="elbow" joint="right_elbow"/>
  </actuator>

  <sensor>
    <subtreelinvel name="torso_subtreelinvel" body="torso"/>
  </sensor>
</mujoco>
