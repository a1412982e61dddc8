"""Elasticsearch or OpenSearch as the store.

store        opening it, and its writer
connection   either client, with retries
documents    the indices, and an event as a document
replicas     how many copies an index has
sink         sending events, by `bulk`
journal      commits, and the catalog that each machine mirrors
compiling    a filter to the query `dsl`, with `words` for text
reading      documents as events, by `paging`
snapshot     queries, with `aggregations`
pruning      removing old events
replacing    putting the events of a reindex in the place of the old ones
losses       noticing that an index is gone
copying      from an embedded store
"""
