import sys

from textcat_spark.cli import main

sys.exit(main())
