"""Bringing each line into the store once.

run        list, plan, run the tasks, commit
batches    files on disk, as many as are planned together
waves      fetched and unpacked files, as many as can be held
plan       changed files -> streams -> tasks
task       one task, in any process: what is new in its streams goes through the map
versions   a file's content, as lengths and digests
streams    which generation each file of a stream is
jobs       the same, for a MapReduce job
spark      both on Spark, in `shares` that each commit to `memory`
repair     reading again what a damaged store has lost
tails      growing files, read from where they left off
following/ sources as they change, for the daemon
overlap    whether a file is the beginning of what is stored
"""
