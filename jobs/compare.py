"""spark-submit jobs/compare.py takes the arguments of `textcat-spark compare`."""

import sys

if __name__ == "__main__":
    del sys.path[0]  # this folder's select.py would hide the standard library's
    from textcat_spark.cli import main

    sys.exit(main(["compare", *sys.argv[1:]]))
