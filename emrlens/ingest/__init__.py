"""Bringing each line into the store once.

run        list, plan, run the tasks, commit
batches    files on disk, as many as are planned together
waves      fetched and unpacked files, as many as can be held
grouping   changed files -> groups, each with the stored generations that its files could be
plan       groups -> tasks
task       one task, in any process: what is new in its groups goes through the map
versions   a file's content, as lengths and digests
identity   which generation each file is, by its `relations` to others and their `whereabouts`
pauses     where a record ends because its log was long silent
jobs       the same, for a MapReduce job
spark      both on Spark, in `shares` that each commit to `memory`
repair     reading again what a damaged store has lost
reindex/   deriving stored events again from their text
tails      growing files, read from where they left off
following/ sources as they change, for the daemon
overlap    whether a file is the beginning of what is stored
"""
