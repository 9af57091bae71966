"""The script that dryworld runs in place of a Python agent's. It becomes the fork server."""

import os
import sys

if __name__ == "__main__":
    # With -P or -I, Python has not put this folder on the path.
    if sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(__file__))
    from _dryworld_preload import server

    del sys.path[0]
    server.main()
