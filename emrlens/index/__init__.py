"""Map and reduce.

mapper   logs -> segments and their partial counts, with `lanes` for a long log
logs     a log on its way through the map
timing   times for the records that state none
counts   the partial counts, and the reduce that merges them
jobs     the MapReduce jobs, and the plans that commands share with them
parquet  the job that writes events
streaming  a job under Hadoop Streaming
local    the engine that runs tasks on this machine's cores
"""
