"""The query language. Each store compiles what these produce.

filters     the parsed form of a query
plans       what to count, and by which fields
parser      text -> filter, by grammar.lark
fields      field names, and what their values mean
predicates  what each condition means, in polars
moments   2h, yesterday or ISO 8601 -> a time
"""
