"""The wheel's `brolga` command, which becomes the real one."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the programs that `brolga run` starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "brolga"), ["brolga", *sys.argv[1:]])
