"""The one way in which any command writes a file.

    with Outputs() as outputs:
        picture = outputs.file("plot.png", PICTURE, "--output")  # before the work
        picture.write(draw())

Claiming a file refuses whatever sstclim did not write under that name, and locks it against other
runs. The content goes to a hidden *draft*, which takes the name only when it is whole and on the
disk. The drafts of a run that was killed are cleared by the next one.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import functools
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import BinaryIO, NamedTuple

from sstclim.core.addresses import store_around
from sstclim.core.errors import InputError, warn
from sstclim.core.files import absent_folders, digest, remove, remove_if_empty, write_at, writing
from sstclim.core.locks import ALONE, Lock, Share, another_run

_LONGEST_NAME_BYTES = 200  # a hidden name adds up to 55, and file systems allow 255
_DRAFT = re.compile(r"\.(?P<stem>.+)\.[0-9a-f-]{8,}\.partial", re.DOTALL)
_STREAMS = ("/dev/std", "/dev/fd/", "/dev/null", "/dev/tty", "/proc/self/fd/")


class Kind(NamedTuple):
    """What an output holds. It may replace only an earlier file of its own kind."""

    noun: str  # with its article: "a table of events"
    recognises: Callable[[BinaryIO], object]  # true if sstclim wrote this file, as this kind
    may_stream: bool = False  # to /dev/stdout and the like
    endings: tuple[str, ...] = ()  # of which the name must have one, if there are any

    def is_stream(self, path: str) -> bool:
        return self.may_stream and path.startswith(_STREAMS)


class Outputs(contextlib.ExitStack):  # type: ignore[type-arg, unused-ignore]
    """The outputs of one command. Leaving drops their locks, and any unpublished draft.

    A refusal never advises removing one of the command's `inputs`.
    """

    def __init__(self, warn: Callable[[str], None] = warn, inputs: Collection[str] = ()) -> None:
        super().__init__()
        self._warn, self._inputs = warn, inputs
        self._flags: dict[str, str] = {}  # by real path
        self._drafts_in = functools.cache(_list_drafts)

    def file(self, path: str, kind: Kind, flag: str, share: Share = ALONE) -> Output:
        """Claims a file. `flag` is how the user named it."""
        output = Output(self, path, kind, flag)
        if output.is_stream:
            return output
        _refuse_store(path, flag)
        self._refuse_twice(path, flag)
        if kind.endings and not path.lower().endswith(kind.endings):
            raise InputError(f"{flag} {path}: the name must end in {' or '.join(kind.endings)}.")
        output.check()
        folder, name = os.path.split(output.real_path)
        output.lock = self._lock(folder, f".{_stem(name)}.lock", path, share)
        return output

    def folder(self, path: str, flag: str, share: Share = ALONE) -> Folder:
        """Claims a whole folder, which is made if it is absent."""
        _refuse_store(path, flag)
        self._refuse_twice(path, flag)
        if os.path.exists(path) and not os.path.isdir(path):
            raise InputError(f"{flag} {path} is not a folder. Choose another name.")
        lock = self._lock(os.path.realpath(path), ".sstclim.lock", path, share)
        with writing(path):
            return Folder(self, path, flag, frozenset(os.listdir(path)), lock)

    def old_drafts(self, real_path: str) -> list[str]:
        """The drafts of this file that lay in its folder when this run last looked."""
        folder, name = os.path.split(real_path)
        return self._drafts_in(folder).get(_stem(name), [])

    def look_again(self) -> None:
        """Makes `old_drafts` list the folders again, since other shards may have begun drafts."""
        self._drafts_in.cache_clear()

    def is_input(self, real_path: str) -> bool:
        return any(os.path.realpath(path) == real_path for path in self._inputs)

    def _refuse_twice(self, path: str, flag: str) -> None:
        real_path = os.path.realpath(path)
        if real_path in self._flags:
            raise InputError(
                f"{flag} {path} would replace the file of {self._flags[real_path]}. "
                "Choose another name."
            )
        self._flags[real_path] = flag

    def _lock(self, folder: str, name: str, shown: str, share: Share) -> Lock:
        with writing(shown):
            if not share.has_company:  # or a failure here could pull the folder from under a shard
                self.callback(remove_if_empty, absent_folders(folder))
            try:
                os.makedirs(folder, exist_ok=True)
            except FileExistsError:
                raise OSError(errno.ENOTDIR, "") from None
        lock = Lock(os.path.join(folder, name), shown, share)
        self.callback(lock.release)
        self.look_again()
        if not lock.supported:
            self._warn(f"The file system of {shown} has no locks: start no second run on it.")
        return lock


def _refuse_store(path: str, flag: str) -> None:
    if store := store_around(os.path.realpath(path)):
        raise InputError(
            f"{flag} {path} would write into the Zarr store {store}. Choose a place outside it."
        )


class Folder(NamedTuple):
    outputs: Outputs
    path: str
    flag: str
    names: frozenset[str]  # that it held when it was claimed
    lock: Lock | None = None

    def file(self, name: str, kind: Kind) -> Output:
        """A file under the folder's lock."""
        output = Output(self.outputs, os.path.join(self.path, name), kind, self.flag)
        if name in self.names:
            output.check()
        return output


class Output:
    """A file that this run may write. A symbolic link is followed, and stays."""

    lock: Lock | None = None
    found: object = None  # what its kind made of the file that lay under the name

    def __init__(self, outputs: Outputs, path: str, kind: Kind, flag: str) -> None:
        self.path, self.kind, self.flag = path, kind, flag
        self.is_stream = kind.is_stream(path)
        self.real_path = path if self.is_stream else os.path.realpath(path)
        self._outputs = outputs
        self._checked: tuple[int, ...] = ()

    def check(self) -> None:
        """Refuses to go on if something that lies under the name would be lost."""
        with writing(self.path):
            try:
                status = os.stat(self.real_path)
            except FileNotFoundError:
                return
            if not stat.S_ISREG(status.st_mode):
                found = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
                raise InputError(
                    f"{self.flag} {self.path} is {found}, where a file must go. "
                    "Choose another name."
                )
            identity = _identity(status)
            if not status.st_size or identity == self._checked:
                return
            with open(self.real_path, "rb") as file:
                self.found = self.kind.recognises(file)
        if not self.found:
            raise self._would_be_lost()
        self._checked = identity

    def is_as_checked(self) -> bool:
        """Whether the name still holds the file that was `found`."""
        try:
            return _identity(os.stat(self.real_path)) == self._checked
        except OSError:
            return False

    def remove_found(self) -> None:
        """Removes the file that was `found`, and never one that a shard has just put there."""
        if not self.is_as_checked():
            return
        aside = self.draft_path(os.urandom(8).hex())
        with writing(self.path), contextlib.suppress(FileNotFoundError):
            os.replace(self.real_path, aside)
            if _identity(os.stat(aside)) == self._checked:
                os.unlink(aside)
            else:
                os.replace(aside, self.real_path)

    def _would_be_lost(self) -> InputError:
        if self._outputs.is_input(self.real_path):
            return InputError(
                f"{self.path} is an input, and would be lost. Choose another {self.flag}."
            )
        return InputError(
            f"{self.path} holds data that sstclim did not write as {self.kind.noun}, "
            f"and would be lost. Choose another {self.flag}, or remove it first."
        )

    def beside(self, name: str, kind: Kind) -> Output:
        """Another file in its folder and under its lock, such as a shard's part of it."""
        path = os.path.join(os.path.dirname(self.real_path), name)
        other = Output(self._outputs, path, kind, self.flag)
        other.lock = self.lock
        if name.startswith("."):  # messages name the file that the user knows
            other.path = self.path
        return other

    def hidden_name(self, ending: str) -> str:
        return f".{_stem(os.path.basename(self.real_path))}.{ending}"

    def old_drafts(self) -> list[str]:
        return self._outputs.old_drafts(self.real_path)

    def draft_path(self, key: str) -> str:
        return os.path.join(os.path.dirname(self.real_path), self.hidden_name(f"{key}.partial"))

    def draft(self, key: str = "", spare: Collection[str] | None = ()) -> Draft:
        """Opens a draft; with a `key`, the one that an earlier run with that key may have left.

        Old drafts are removed, but for those in `spare`. None spares all, as when another shard
        may be writing one.
        """
        hidden = self.draft_path(key or os.urandom(8).hex())
        if spare is not None:
            for path in set(self.old_drafts()).difference(spare, [hidden]):
                remove(path)
        draft = Draft(self, hidden)
        self._outputs.callback(draft.close)
        return draft

    def write(self, content: str | bytes) -> None:
        write_together({self: content})


class Draft:
    """A file in the making, under a hidden name."""

    def __init__(self, output: Output, hidden: str) -> None:
        self.output, self.hidden = output, hidden
        self.is_kept = False  # whether it outlives a run that fails, to be taken up again
        with writing(output.path):
            self.descriptor = os.open(hidden, os.O_RDWR | os.O_CREAT, 0o666)

    def write(self, data: bytes | memoryview, offset: int) -> None:
        with writing(self.output.path):
            write_at(self.descriptor, data, offset)

    def share(self) -> None:
        """Prepares for other processes to write other bytes of it, perhaps on other nodes."""
        self.is_kept = True
        # Linux's NFS client sends back whole pages, with others' stale bytes, unless it has a lock.
        with contextlib.suppress(OSError):
            fcntl.lockf(self.descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, 1)

    @contextlib.contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Takes turns with those processes. Only under a lock does NFS show what they wrote."""
        with contextlib.suppress(OSError):
            fcntl.lockf(self.descriptor, fcntl.LOCK_EX, 1)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                fcntl.lockf(self.descriptor, fcntl.LOCK_UN, 1)

    def append(self, data: bytes) -> None:
        """Writes at the end, wherever another process may have put that."""
        flags = fcntl.fcntl(self.descriptor, fcntl.F_GETFL)
        with writing(self.output.path):
            fcntl.fcntl(self.descriptor, fcntl.F_SETFL, flags | os.O_APPEND)
            try:
                while data:
                    data = data[os.write(self.descriptor, data) :]
            finally:
                fcntl.fcntl(self.descriptor, fcntl.F_SETFL, flags)

    def resize(self, size: int) -> None:
        with writing(self.output.path):
            os.ftruncate(self.descriptor, size)

    def flush(self) -> None:
        with writing(self.output.path):
            try:
                os.fsync(self.descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # a file system with nothing to flush
                    raise

    def rename(self) -> None:
        """Gives it the output's name. All of it must have been flushed."""
        self.output.check()  # the work may have taken hours
        descriptor, self.descriptor = self.descriptor, -1
        with writing(self.output.path):
            try:
                os.close(descriptor)
                os.replace(self.hidden, self.output.real_path)
            except FileNotFoundError:  # where locks do not hold, it was taken for a leftover
                raise another_run(self.output.path) from None
            except OSError:
                remove(self.hidden)
                raise

    def close(self) -> None:
        if self.descriptor >= 0:
            with contextlib.suppress(OSError):
                os.close(self.descriptor)
            self.descriptor = -1
            if not self.is_kept:
                remove(self.hidden)


def publish(drafts: Iterable[Draft]) -> None:
    """Names the drafts only once all are whole, so a full disk leaves no mix of old and new."""
    drafts = list(drafts)
    for draft in drafts:
        draft.flush()
        draft.output.check()
    for draft in drafts:
        draft.rename()


def write_together(
    contents: Mapping[Output, str | bytes], open_draft: Callable[[Output], Draft] = Output.draft
) -> None:
    drafts = []
    for output, content in contents.items():
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        if output.is_stream:
            with writing(output.path), open(output.path, "ab") as stream:
                stream.write(data)
        else:
            drafts.append(open_draft(output))
            drafts[-1].write(data, 0)
    publish(drafts)


def stem_of_draft(name: str) -> str | None:
    """The name of the file that this is a draft of, without a leading dot; else None."""
    match = _DRAFT.fullmatch(name)
    return match["stem"] if match else None


def key_of_draft(path: str) -> str:
    return path.split(".")[-2]


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _list_drafts(folder: str) -> dict[str, list[str]]:
    drafts: dict[str, list[str]] = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if stem := stem_of_draft(name):
                drafts.setdefault(stem, []).append(os.path.join(folder, name))
    return drafts


def _stem(name: str) -> str:
    """What stands for a file's name in the hidden names beside it."""
    stem = name.lstrip(".")
    return stem if len(os.fsencode(stem)) <= _LONGEST_NAME_BYTES else digest(stem)


def starts_like(pattern: bytes) -> Callable[[BinaryIO], bool]:
    """Recognises the files whose first bytes match a regular expression."""
    return lambda file: re.match(pattern, file.read(4096), re.DOTALL) is not None
