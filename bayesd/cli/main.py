"""How the `bayesd` process starts and ends. Slow imports wait until Ctrl-C can be caught."""

import gc
import os
import sys

from bayesd.errors import BayesdError


def main() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use none of its threads, and they slow numpy's start
    gc.set_threshold(50_000)  # imports make that many objects, and next to no garbage
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    fixed_exit_code = os.EX_TEMPFAIL if name == "filter" else None  # any other code could bounce the message
    try:
        from bayesd.cli.dispatch import run_command

        code = run_command(name, fixed_exit_code or os.EX_USAGE)
        sys.stdout.flush()
    except BayesdError as error:
        print(f"bayesd: {error}", file=sys.stderr)
        return fixed_exit_code or error.exit_code
    except KeyboardInterrupt:
        return fixed_exit_code or 130
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would fail again as it flushes at exit
        if not isinstance(error, BrokenPipeError):
            print(f"bayesd: {error}", file=sys.stderr)
        return fixed_exit_code or os.EX_IOERR
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return fixed_exit_code or 1
    return code
