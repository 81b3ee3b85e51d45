import sys

from _emery_launcher import run

if __name__ == "__main__":
    sys.exit(run())
