"""When a file or folder last changed at all. Unlike the modification time, programs do not put it back."""

import os
import sys

if sys.platform != "win32":

    def change_time_ns(path: str, status: os.stat_result) -> int:
        return status.st_ctime_ns

else:
    import ctypes
    from ctypes import wintypes

    _READ_ATTRIBUTES = 0x80
    _SHARE_ALL = 7
    _OPEN_EXISTING = 3
    _ALSO_FOLDERS = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
    _INVALID_HANDLE = wintypes.HANDLE(-1).value
    _FILE_BASIC_INFO = 0
    _TICKS_BEFORE_1970 = 116_444_736_000_000_000  # Windows counts from 1601
    _NS_PER_TICK = 100

    class _BasicInfo(ctypes.Structure):
        _fields_ = [
            ("created", ctypes.c_int64),
            ("accessed", ctypes.c_int64),
            ("written", ctypes.c_int64),
            ("changed", ctypes.c_int64),
            ("attributes", wintypes.DWORD),
        ]

    _system = ctypes.WinDLL("kernel32")
    _system.CreateFileW.restype = wintypes.HANDLE

    def change_time_ns(path: str, status: os.stat_result) -> int:
        """Ask Windows itself, since `st_ctime` is the time of creation there."""
        address = _system.CreateFileW(
            path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, _ALSO_FOLDERS, None
        )
        if address == _INVALID_HANDLE:
            return status.st_mtime_ns
        handle = wintypes.HANDLE(address)
        times = _BasicInfo()
        _system.GetFileInformationByHandleEx(
            handle, _FILE_BASIC_INFO, ctypes.byref(times), ctypes.sizeof(times)
        )
        _system.CloseHandle(handle)
        if not times.changed:  # FAT keeps no such time
            return status.st_mtime_ns
        return (times.changed - _TICKS_BEFORE_1970) * _NS_PER_TICK
