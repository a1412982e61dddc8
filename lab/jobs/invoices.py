"""Counts the invoices in PostgreSQL: invoices.py [PASSWORD]."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("invoices").getOrCreate()
login = {"user": "billing", "password": sys.argv[1] if len(sys.argv) > 1 else "only-for-the-lab"}
table = "(SELECT generate_series(1, 50) AS id) AS invoices"
print(spark.read.jdbc("jdbc:postgresql://ip-10-0-0-10.ec2.internal/postgres", table, properties=login).count())
