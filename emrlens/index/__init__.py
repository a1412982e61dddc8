"""Map and reduce.

mapper   logs -> segments and their partial counts
counts   the partial counts, and the reduce that merges them
local    the engine that runs tasks on this machine's cores
"""
