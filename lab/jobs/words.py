"""A mapper for Hadoop Streaming that prints each word, after a pause of as many seconds as its argument says."""

import sys
import time

time.sleep(float(sys.argv[1]) if len(sys.argv) > 1 else 0)
for line in sys.stdin:
    for word in line.split():
        print(f"{word}\t1")
