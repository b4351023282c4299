"""A planar arm of three links on MuJoCo. Units are SI."""

from functools import cache
from typing import Any

import numpy as np

from problems.formula import Formula

ARM = """
<mujoco>
  <option timestep="0.004" integrator="RK4"><flag contact="disable"/></option>
  <default><joint axis="0 1 0" damping="0.5" armature="0.05"/><geom type="capsule" size="0.03"/></default>
  <worldbody>
    <body pos="0 0 1.5"><joint name="shoulder"/><geom fromto="0 0 0 0 0 -0.4" mass="3"/>
      <body pos="0 0 -0.4"><joint name="elbow"/><geom fromto="0 0 0 0 0 -0.35" mass="2"/>
        <body pos="0 0 -0.35"><joint name="wrist"/><geom fromto="0 0 0 0 0 -0.2" mass="1"/>
          <site name="hand" pos="0 0 -0.2"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder"/><motor joint="elbow"/><motor joint="wrist"/></actuator>
  <sensor><framepos objtype="site" objname="hand"/><framelinvel objtype="site" objname="hand"/></sensor>
</mujoco>
"""
KNOTS, STEPS, GRAVITY = 7, 150, 9.81
TORQUES, TRAVEL, SPEED = [20, 10, 3], [2.5, 2.0, 1.5], 12


@cache
def arm(stride: int = 1) -> tuple[Any, Any]:
    import mujoco

    model = mujoco.MjModel.from_xml_string(ARM)
    if stride > 1:
        model.opt.timestep, model.opt.integrator = stride * model.opt.timestep, mujoco.mjtIntegrator.mjINT_EULER
    return model, mujoco.MjData(model)


def swing(torques: np.ndarray, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The joints' angles and speeds after each step from hanging at rest, and the hand's last place and velocity."""
    import mujoco

    model, data = arm(stride)
    mujoco.mj_resetData(model, data)
    states = np.empty((len(torques), 2, 3))
    for state, torque in zip(states, torques, strict=True):
        data.ctrl = torque
        mujoco.mj_step(model, data)
        state[:] = data.qpos, data.qvel
    mujoco.mj_forward(model, data)
    return states, data.sensordata.copy()


def arm_throw(stride: int = 1) -> Formula:
    """The longest throw after a swing of 0.6 s, by seven torques for each joint, within their travel and speed.

    With a `stride`, one step of Euler's method takes the place of so many of Runge and Kutta's.
    """
    hats = np.array([np.interp(np.linspace(0, KNOTS - 1, STEPS), range(KNOTS), knot) for knot in np.eye(KNOTS)]).T

    def respond(x: np.ndarray) -> np.ndarray:
        states, (place, _, height, forward, _, upward) = swing(
            hats[stride // 2 :: stride] @ x.reshape(KNOTS, 3), stride
        )
        flight = (upward + np.sqrt(upward**2 + 2 * GRAVITY * height)) / GRAVITY
        angles, speeds = abs(states).max(axis=0)
        return np.r_[-(place + forward * flight), angles - TRAVEL, speeds / SPEED - 1]

    return Formula(respond, [(-limit, limit) for limit in TORQUES] * KNOTS, n_ieq_constr=6)
