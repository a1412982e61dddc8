"""Converts orders from CSV to Parquet: convert.py SOURCE TARGET."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("convert-orders").getOrCreate()
spark.read.schema("id long, amount double").csv(sys.argv[1]).write.mode("overwrite").parquet(sys.argv[2])
