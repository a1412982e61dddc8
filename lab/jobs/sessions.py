"""A shuffle whose second stage is slow enough for a fault to land in it."""

import time
from operator import add

from pyspark.sql import SparkSession


def score(rows):
    time.sleep(1.5)
    return rows


context = SparkSession.builder.appName("sessions").getOrCreate().sparkContext
clicks = context.range(40_000, numSlices=8).map(lambda click: (click % 500, 1)).mapPartitions(score)
print(clicks.reduceByKey(add, 8).mapPartitions(score).count(), "sessions")
