"""Runs each argument as SQL on Iceberg tables in Glue. The function `slowly` makes a statement take some seconds."""

import sys
import time

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.defaultCatalog": "glue",
    "spark.sql.catalog.glue": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.glue.type": "glue",
    "spark.sql.catalog.glue.warehouse": "hdfs:///data/lake",
    "spark.sql.catalog.glue.io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
}

spark = SparkSession.builder.appName("orders-table").config(map=SETTINGS).getOrCreate()
spark.udf.register("slowly", lambda value: time.sleep(2) or value, "long")
for statement in sys.argv[1:]:
    for row in spark.sql(statement).collect():
        print(*row)
