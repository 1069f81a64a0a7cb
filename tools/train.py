"""The same as `mmuda train`."""

import sys

from mmuda.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
