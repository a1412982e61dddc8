"""Where events are kept.

protocol   what every store does
cluster/   Elasticsearch or OpenSearch
logs, origins, cutting, counting, neighbours    what both use: the catalog's lookups, making fields, running a plan
embedded   Parquet segments and a SQLite catalog in one folder, made of:
  catalog    the schema, and opening it
  writer     the lock, and commits
  sink       writing a segment, in any process; `filing` lays out its files
  snapshot   queries, over every `segment`, decided by `matching` with `fitting` and `truths`
  resident   the events that a server keeps in memory, with `indexes`; and `lending`, its connections
  stored_text  reading events for a reindex, and erasing what it replaced
  checking   finding damage, and setting it aside
  upkeep     which segments to merge or prune, and `rewriting` them under running queries
"""
