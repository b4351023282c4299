"""The binaries of an FMU. Zig, which pip installs, builds for every platform; cc for its own."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from platform import machine

# By FMI's name for a platform: the ending of a library, and Zig's target. The oldest glibc is that of RHEL 7.
PLATFORMS = {
    "win64": (".dll", "x86_64-windows-gnu"),
    "linux64": (".so", "x86_64-linux-gnu.2.17"),
    "darwin64": (".dylib", "aarch64-macos"),
}
HERE = {"win32": "win64", "darwin": "darwin64"}.get(sys.platform, "linux64")
INSTALL = "pip install ziglang"
# Fused products would round otherwise than Python does.
_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-shared", "-fPIC", "-s", "-DFMI2_OVERRIDE_FUNCTION_PREFIX")

Commands = Mapping[str, Sequence[str]]


def compilers(platforms: Sequence[str]) -> Commands:
    """The command for each platform. If none is asked for, that for this machine, or none if it has no compiler."""
    commands = {}
    for platform in platforms or [HERE]:
        if platform not in PLATFORMS:
            raise ValueError(f"an FMU's platform is one of {', '.join(PLATFORMS)}, not {platform!r}")
        if command := _compiler(platform):
            commands[platform] = command
        elif platforms:
            raise ImportError(f"a binary for {platform} needs a C compiler for it: {INSTALL}")
    return commands


def _compiler(platform: str) -> list[str]:
    if importlib.util.find_spec("ziglang"):
        system = PLATFORMS[platform][1].partition("-")[2]
        # FMI 2.0 has one folder for a system, whatever its processor.
        own = {"arm64": "aarch64", "amd64": "x86_64"}.get(machine().lower(), machine().lower())
        target = f"{own}-{system}" if platform == HERE != "win64" else PLATFORMS[platform][1]
        return [sys.executable, "-m", "ziglang", "cc", "-target", target]
    # On Windows, a cc may build for 32 bits, or for Cygwin.
    return ["cc"] if platform == HERE != "win64" and shutil.which("cc") else []


def binaries(sources: Mapping[str, bytes], identifier: str, commands: Commands) -> dict[str, bytes]:
    """By their paths in the FMU."""
    built = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in sources.items():
            Path(folder, name).write_bytes(content)
        for platform, command in commands.items():
            library = identifier + PLATFORMS[platform][0]
            arguments = [*command, *_FLAGS, f"{identifier}.c", "-o", library, "-lm"]
            done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace")
            if done.returncode:
                advice = "" if "ziglang" in command else f"\nTo use another compiler: {INSTALL}"
                raise RuntimeError(f"{' '.join(command)} failed on the FMU:\n{done.stderr.strip()[-2000:]}{advice}")
            built[f"binaries/{platform}/{library}"] = Path(folder, library).read_bytes()
    return built
