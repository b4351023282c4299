"""Circuits on ngspice."""

import re
import subprocess

import numpy as np

from problems.formula import Formula

STAGES = 4
TRANSISTORS = """
.model n nmos level=1 vto=0.45 kp=170u lambda=0.1 tox=4n cgso=0.35n cgdo=0.35n cj=1m
.model p pmos level=1 vto=-0.45 kp=60u lambda=0.12 tox=4n cgso=0.35n cgdo=0.35n cj=1.1m
"""


def run(netlist: str) -> str:
    return subprocess.run(["ngspice", "-b", "-n"], input=netlist, capture_output=True, text=True).stdout


def measure(netlist: str, names: list[str]) -> np.ndarray:
    """The named measurements of one batch run; NaN for all if one is missing."""
    found = dict(re.findall(r"^(\w+)\s*=\s*([-+.\de]+)\s", run(netlist), re.MULTILINE))
    return np.array([float(found[name]) if found.keys() >= set(names) else np.nan for name in names])


def clock_buffer() -> Formula:
    """Four inverters between a weak source and 500 fF: the longer delay in ps against the energy of a cycle in pJ.

    The variables are log10 of each transistor's width in µm, and the supply in V. The delays of the two edges may
    differ by 30 ps. A design fails if its output does not switch within the half period.
    """

    def respond(x: np.ndarray) -> list[float]:
        supply = x[-1]
        transistors = "\n".join(
            f"m{kind}{i} s{i + 1} s{i} {rail} {rail} {kind} l=0.18u w={width}u ad={width / 2}p"
            for i, pair in enumerate(10 ** x[:-1].reshape(STAGES, 2))
            for kind, rail, width in zip("np", ["0", "vdd"], pair, strict=True)
        )
        netlist = f"""clock buffer
vdd vdd 0 {supply}
vin in 0 pulse(0 {supply} 20p 50p 50p 1.95n 4n)
rin in s0 3k
{transistors}
cload s{STAGES} 0 500f
{TRANSISTORS}
.options reltol=1e-4 noacct
.tran 10p 4n
.meas tran up trig v(in) val={supply / 2} rise=1 targ v(s{STAGES}) val={supply / 2} rise=1
.meas tran down trig v(in) val={supply / 2} fall=1 targ v(s{STAGES}) val={supply / 2} fall=1
.meas tran charge integ i(vdd)
.end
"""
        up, down, charge = 1e12 * measure(netlist, ["up", "down", "charge"])
        return [max(up, down), -charge * supply, abs(up - down) - 30]

    return Formula(respond, [np.log10([0.3, 100])] * 2 * STAGES + [(1.0, 1.8)], n_obj=2, n_ieq_constr=1)


# The electrical analogue of a loudspeaker in a vented box: each part's nodes, bounds and value behind the measurements.
SPEAKER = {
    "rcoil in a": (1, 30, 3.2),
    "lcoil a b": (1e-5, 1e-2, 5e-05),
    "leddy b c": (1e-5, 1e-2, 0.002),
    "reddy b c": (0.3, 100, 9),
    "rloss c 0": (3, 300, 110),
    "lspring c 0": (1e-3, 0.3, 0.09),
    "cmass c 0": (3e-5, 3e-3, 0.0009),
    "lbox c d": (1e-3, 0.3, 0.03),
    "cvent d e": (3e-5, 3e-3, 0.0013),
    "rleak e 0": (0.03, 10, 0.2),
}


def impedance(values: np.ndarray) -> np.ndarray:
    """The loudspeaker's complex impedance, at ten frequencies a decade from 10 Hz to 10 kHz."""
    parts = "\n".join(f"{part} {value}" for part, value in zip(SPEAKER, values, strict=True))
    text = run(f"speaker\niin 0 in ac 1\n{parts}\n.control\nset numdgt=12\nac dec 10 10 10k\nprint v(in)\n.endc\n.end")
    return np.array(re.findall(r"^\d+\s+\S+\s+(\S+),\s+(\S+)", text, re.MULTILINE), dtype=float) @ [1, 1j]


def speaker_fit(frequencies: slice = slice(None)) -> Formula:
    """The least root mean square error of a loudspeaker's log impedance, by log10 of ten parts."""
    table = np.array(list(SPEAKER.values()))
    exact = impedance(table[:, 2])
    measured = exact * np.exp(np.random.default_rng(0).normal(0, 0.02, (len(exact), 2)) @ [1, 1j])

    def respond(x: np.ndarray) -> float:
        return np.sqrt(np.mean(abs(np.log(impedance(10**x) / measured))[frequencies] ** 2))

    return Formula(respond, np.log10(table[:, :2]))


def audio_stage() -> Formula:
    """The least supply current in mA of a common-emitter stage: a gain of 20 to 24, 30 Hz, and 2.5 V of swing.

    The variables are log10 of five resistors in kΩ and two capacitors in µF. The supply in V and the transistor's
    current gain are fixed, and only scatter.
    """

    def respond(x: np.ndarray) -> list[float]:
        upper, lower, collector, emitter, bypassed, coupling, bypass = 10 ** x[:7]
        netlist = f"""audio stage
.model q npn is=1e-14 bf={x[8]} vaf=80 cje=8p cjc=4p
vcc vcc 0 {x[7]}
vin in 0 dc 0 ac 1
rs in s 600
cin s b {coupling}u
r1 vcc b {upper}k
r2 b 0 {lower}k
rc vcc c {collector}k
q1 c b e q
re e f {emitter}k
rb f 0 {bypassed}k
cb f 0 {bypass}u
cout c out 10u
rl out 0 22k
.control
op
let current = -1000 * i(vcc)
let down = v(c) - v(e) - 0.2
let up = (v(vcc) - v(c)) * 22 / (22 + {collector})
print current down up
ac dec 10 3 3k
meas ac gain find vm(out) at=2k
meas ac bass find vm(out) at=30
.endc
.end
"""
        current, down, up, gain, bass = measure(netlist, ["current", "down", "up", "gain", "bass"])
        return [current, 1 - gain / 20, gain / 24 - 1, 1 - bass / gain / 0.707, 1 - down / 2.5, 1 - up / 2.5]

    parts = [(30, 1000), (5, 200), (2, 50), (0.03, 1), (0.1, 10), (0.1, 2.2), (2, 47)]
    return Formula(respond, [*np.log10(parts), (9, 9), (200, 200)], n_ieq_constr=5)


def mirror_amplifier() -> Formula:
    """The least power in µW of a current-mirror amplifier on 2 pF: 44 dB, 15 MHz and 65° of phase margin.

    The variables are log10 of the input pair's width and length, of the mirrors' widths and length in µm, of their
    ratio and of the tail current in µA. The load in pF is fixed, and only scatters.
    """

    def respond(x: np.ndarray) -> list[float]:
        width, length, upper, lower, long, ratio, tail = 10 ** x[:7]
        netlist = f"""mirror amplifier
.model n nmos level=2 vto=0.5 uo=400 tox=8n nsub=8e16 nfs=4e11 cgso=0.3n cgdo=0.3n ld=0.03u xj=0.15u
.model p pmos level=2 vto=-0.55 uo=140 tox=8n nsub=8e16 nfs=4e11 cgso=0.3n cgdo=0.3n ld=0.03u xj=0.15u
vdd vdd 0 2.5
vin plus 0 dc 1.25 ac 1
lhold out minus 1e8
chold minus 0 1
itail tail 0 {tail}u
m1 a minus tail 0 n w={width}u l={length}u
m2 b plus tail 0 n w={width}u l={length}u
m3 a a vdd vdd p w={upper}u l={long}u
m4 b b vdd vdd p w={upper}u l={long}u
m5 c a vdd vdd p w={upper * ratio}u l={long}u
m6 out b vdd vdd p w={upper * ratio}u l={long}u
m7 c c 0 0 n w={lower}u l={long}u
m8 out c 0 0 n w={lower}u l={long}u
cload out 0 {x[7]}p
.control
op
let power = -2.5e6 * i(vdd)
print power
ac dec 30 100 3g
let phase = 180 + cph(v(out)) * 180 / pi
meas ac gain find vdb(out) at=200
meas ac unity when vdb(out)=0
meas ac margin find phase when vdb(out)=0
.endc
.end
"""
        power, gain, unity, margin = measure(netlist, ["power", "gain", "unity", "margin"])
        return [power, 1 - gain / 44, 1 - unity / 15e6, 1 - margin / 65]

    parts = [(2, 200), (0.35, 2), (1, 40), (1, 40), (0.35, 3), (1, 8), (2, 100)]
    return Formula(respond, [*np.log10(parts), (2, 2)], n_ieq_constr=3)
