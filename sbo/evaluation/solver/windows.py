"""The calls of the Windows API that a supervisor needs and Python lacks. Only Windows imports this."""

import ctypes
import sys
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p

assert sys.platform == "win32"

# JOBOBJECTINFOCLASS
PROCESS_ID_LIST, EXTENDED_LIMITS = 3, 9
# A program that asks to leave the job could not start otherwise.
BREAKAWAY_OK, KILL_ON_JOB_CLOSE = 0x800, 0x2000
# SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX
NO_ERROR_DIALOGS = 0x8003
THIS_PROCESS = c_void_p(-1)
MOST_PROCESSES = 4096


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("times", c_uint64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io_counters", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class _Members(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST"""

    _fields_ = (("assigned", c_uint32), ("listed", c_uint32), ("pids", c_size_t * MOST_PROCESSES))


class JobObject:
    """Holds this process and all that it starts. Windows ends them when this process ends, however that comes."""

    def __init__(self) -> None:
        self._api = api = ctypes.WinDLL("kernel32")
        api.CreateJobObjectW.restype = c_void_p
        self._handle, limits = c_void_p(api.CreateJobObjectW(None, None)), _Limits()
        limits.flags = BREAKAWAY_OK | KILL_ON_JOB_CLOSE
        # Where a queue's own job forbids this, the solver's processes are still followed by their parents.
        api.SetInformationJobObject(self._handle, EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        api.AssignProcessToJobObject(self._handle, THIS_PROCESS)
        # Solvers inherit both: they hear Ctrl-C, and a crash or a missing DLL waits for nobody's click.
        api.SetConsoleCtrlHandler(None, False)
        api.SetErrorMode(NO_ERROR_DIALOGS)

    def pids(self) -> list[int]:
        members = _Members()
        size = ctypes.sizeof(members)
        self._api.QueryInformationJobObject(self._handle, PROCESS_ID_LIST, ctypes.byref(members), size, None)
        return list(members.pids[: members.listed])
