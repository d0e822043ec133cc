"""Finding the mail servers' own programs, which an ordinary account's PATH leaves out."""

import os
import shutil


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")
