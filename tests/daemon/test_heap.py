import subprocess
import sys

# In a process of its own, since the setting cannot be taken back.
PROGRAM = """
import psutil
from bayesd.daemon.heap import keep_freed_memory, return_freed_memory

def resident():
    return psutil.Process().memory_info().rss >> 20

keep_freed_memory()
start = resident()
message = b"x" * (25 << 20)
del message
kept = resident() - start
return_freed_memory()
print(kept, resident() - start)
"""


def test_a_large_messages_memory_is_kept_until_it_is_returned():
    kept, left = map(int, subprocess.check_output([sys.executable, "-c", PROGRAM]).split())
    assert kept > 20
    assert left < 5
