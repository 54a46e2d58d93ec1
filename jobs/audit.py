"""spark-submit jobs/audit.py takes the arguments of `textcat-spark audit`."""

import sys

if __name__ == "__main__":
    del sys.path[0]  # this folder's select.py would hide the standard library's
    from textcat_spark.cli import main

    sys.exit(main(["audit", *sys.argv[1:]]))
