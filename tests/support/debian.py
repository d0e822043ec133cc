"""Minimal Debian systems, made by debootstrap, for programs that this machine lacks or must not install."""

import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import need_own_mounts, need_root, program

_KEPT = Path(tempfile.gettempdir()) / "bayesd-test-debian"
_PACKAGES = {"bookworm": (), "trixie": ("dovecot-imapd", "dovecot-lmtpd", "dovecot-sieve")}
_ENTER = """
root=$1 shared=$2; shift 2
mount --rbind /dev "$root/dev" && mount -t proc proc "$root/proc" || exit
[ -z "$shared" ] || { mkdir -p "$root$shared" && mount --bind "$shared" "$root$shared"; } || exit
exec chroot "$root" "$@"
"""


def debian(suite):
    """The root folder of such a system. It takes a minute to make, so it is kept for later runs: do not change it."""
    need_root()
    need_own_mounts()
    packages = _PACKAGES[suite]
    root = _KEPT / "_".join((suite, *packages))
    _KEPT.mkdir(mode=0o700, exist_ok=True)
    assert _KEPT.stat().st_uid == 0, f"{_KEPT} is not root's"
    with (_KEPT / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            shutil.rmtree(draft := _KEPT / "draft", ignore_errors=True)
            include = [f"--include={','.join(packages)}"] if packages else []
            command = [program("debootstrap"), "--variant=minbase", *include, suite, draft]
            subprocess.run([program("unshare"), "--mount", *command], check=True)  # so that no mount outlives it
            draft.rename(root)
    return root


def inside(root, *command, shared=""):
    """The command line that runs a command in that system. The folder `shared` has the same path there as here."""
    return [program("unshare"), "--mount", "sh", "-c", _ENTER, "sh", root, shared, *command]
