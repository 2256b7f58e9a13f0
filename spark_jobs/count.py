"""`vico count` for a cluster: spark-submit [its options] spark_jobs/count.py SOURCES --out URI"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # a checkout needs no install
    from vico_cli.__main__ import main

    sys.argv.insert(1, "count")
    main()
