"""The same as `mmnight train`."""

import sys

from mmnight.cli.main import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
