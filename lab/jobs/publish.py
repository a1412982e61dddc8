"""Appends the day's orders to a table in HDFS, and then reports their total to PostgreSQL or to the path given."""

import sys

from pyspark.sql import SparkSession

DATABASE = "jdbc:postgresql://ip-10-0-0-10.ec2.internal/postgres"
LOGIN = {"user": "billing", "password": "only-for-the-lab", "driver": "org.postgresql.Driver"}

spark = SparkSession.builder.appName("publish-orders").getOrCreate()
orders = spark.range(100, numPartitions=2).selectExpr("id", "id * 2.5 AS amount")
orders.write.mode("append").csv("/data/orders")
print("Appended 100 orders to /data/orders", flush=True)
total = orders.selectExpr("sum(amount) AS total").write.mode("overwrite")
if len(sys.argv) > 1:
    total.json(sys.argv[1])
else:
    total.jdbc(DATABASE, "daily_total", properties=LOGIN)
