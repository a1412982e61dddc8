"""Following sources as they change.

follower   what every kind shares: its thread, its backlog, its health
disk       file events and rescans
remote     fetching what has changed, for the next three
hdfs       polling HDFS, and its open files
s3         polling the clusters that are live
queue      S3's notifications, through SQS
intake     the one thread that ingests for them all
"""
