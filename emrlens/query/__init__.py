"""The query language. Each store compiles what these produce.

filters     the parsed form of a query, and `stages` that of its pipes
parser      text -> filter, by grammar.lark
pipes       text -> pipeline, by stages.lark
plans       what to count and by which fields, with the map and the reduce that do it
fields      field names, and `values`: what a value means for each
quantities  1,000, 1.5GB or 500ms -> a number, and `numbers`: the exact numbers in a column
measures    such values in a log -> plain numbers in their field's unit
hints       remarks on terms that may not mean what was meant
predicates  what each condition means, in polars
moments     2h, yesterday or ISO 8601 -> a time
"""
