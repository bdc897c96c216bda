"""Where Windows' files differ: paths are short, errors have other numbers, and `stat` has no change time."""

import ctypes
import ntpath
import os
from functools import cache
from typing import Any

IS_WINDOWS = os.name == "nt"

# A share's server has gone (ERROR_DEV_NOT_EXIST, UNEXP_NET_ERR, NETNAME_DELETED, SEM_TIMEOUT, and the network
# or host unreachable). Python gives all of these the errno EINVAL.
OUT_OF_REACH = {55, 59, 64, 121, 1231, 1232}

_SHORT = 200  # characters, which leaves room for a partial file's name within Windows' 260
_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _BASIC_INFO = 0x80, 7, 3, 0
_TICK_NS, _TICKS_TO_1970 = 100, 116_444_736_000_000_000


def unlimited(path: str) -> str:
    """An absolute path in a form that may be of any length."""
    if len(path) <= _SHORT:
        return path
    path = ntpath.normpath(path)
    return rf"\\?\UNC{path[1:]}" if path.startswith(r"\\") else rf"\\?\{path}"


def change_time(path: str) -> int:
    """When a file or its times last changed, in nanoseconds from 1970; or 0, as on FAT."""
    kernel = _kernel()
    handle = kernel.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
    file, info = ctypes.c_void_p(handle), (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO, which a failure leaves 0
    if handle != -1:
        kernel.GetFileInformationByHandleEx(file, _BASIC_INFO, info, ctypes.sizeof(info))
        kernel.CloseHandle(file)
    return max(0, int(info[3]) - _TICKS_TO_1970) * _TICK_NS


@cache
def _kernel() -> Any:
    kernel = ctypes.WinDLL("kernel32")  # type: ignore[attr-defined,unused-ignore]
    kernel.CreateFileW.restype = ctypes.c_ssize_t
    return kernel
