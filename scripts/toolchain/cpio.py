# SPDX-License-Identifier: GPL-2.0
"""Writes the "newc" archives that the kernel unpacks as its initramfs."""

import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO


class Archive:
    """Members belong to root. The kernel needs no trailer, so archives concatenate."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._folders = {"/"}

    def folder(self, path: str, mode: int = 0o755) -> None:
        if path not in self._folders:
            self._member(path, stat.S_IFDIR | mode)
            self._folders.add(path)

    def data(self, path: str, content: bytes, mode: int = 0o644) -> None:
        self._member(path, stat.S_IFREG | mode, content)

    def file(self, path: str, source: Path) -> None:
        executable = source.stat().st_mode & stat.S_IXUSR
        self.data(path, source.read_bytes(), 0o755 if executable else 0o644)

    def symlink(self, path: str, target: str) -> None:
        self._member(path, stat.S_IFLNK | 0o777, target.encode())

    def _member(self, path: str, mode: int, content: bytes = b"") -> None:
        self.folder(str(PurePosixPath(path).parent))
        name = path.lstrip("/").encode(errors="surrogateescape") + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, content):
            self._stream.write(part)
            self._stream.write(bytes(-len(part) % 4))
