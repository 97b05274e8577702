"""The same as `mmnight test`."""

import sys

from mmnight.cli.main import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
