"""spark-submit jobs/select.py takes the arguments of `textcat-spark select`."""

import sys

if __name__ == "__main__":
    del sys.path[0]  # this folder's select.py would hide the standard library's
    from textcat_spark.cli import main

    sys.exit(main(["select", *sys.argv[1:]]))
