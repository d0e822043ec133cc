"""What the private Postfix, Dovecot and milters share. They need root, to work as their own users."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.daemon import wait_for
from tests.support.programs import need_root, program


class Server:
    """Use it in a `with`. A subclass names its program and the words that it logs once it listens."""

    PROGRAM = STARTED = ""

    def prepare(self):
        """Fill the folder, and return the command."""
        raise NotImplementedError

    def is_ready(self):
        return self.STARTED in self.log

    def stop(self):
        self.process.terminate()  # it passes the signal on to its own processes

    def __enter__(self):
        need_root()
        self.program = Path(program(self.PROGRAM))
        self.folder = Path(tempfile.mkdtemp(prefix=f"bayesd-{self.PROGRAM}-"))  # pytest's are closed to other users
        self.folder.chmod(0o755)
        (self.folder / "log").touch()
        self.process = subprocess.Popen(self.prepare(), start_new_session=True)
        try:
            wait_for(lambda: self.is_ready() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        print(self.log)  # pytest shows it if the test fails
        self.stop()
        self.process.wait(30)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")
