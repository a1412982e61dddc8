"""The text of a query to a filter."""

import re
from functools import cache
from importlib.resources import files
from typing import cast

import polars as pl
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from emrlens.events import EXTRA_PREFIX, FIELDS, KNOWN_EXTRAS
from emrlens.exceptions import QueryError
from emrlens.query import fields
from emrlens.query.filters import EVERYTHING, And, Contains, Exists, Filter, Not, Operator, Or, Regex, conditions

MAX_QUERY_CHARACTERS = 50_000
MAX_TERMS = 1000
MAX_NESTING = 50


def parse_query(query: str) -> Filter:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise QueryError(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    query = query.encode(errors="surrogateescape").decode(errors="replace")
    try:
        tree = _parser().parse(query)
    except UnexpectedInput as error:
        raise _explained(error, query) from None
    parsed = _Builder(query).build(tree, "text", 0) if tree.children else EVERYTHING
    if sum(1 for _ in conditions(parsed)) > MAX_TERMS:
        raise QueryError(f"the query has more than {MAX_TERMS:,} terms")
    return parsed


def hints(where: Filter) -> list[str]:
    """For each word that looks like a misspelt field, what was probably meant."""
    words = (term.text for term in conditions(where) if isinstance(term, Contains) and term.field == "text")
    return [
        f"{word[1]} is not a field, so {word[0]} was searched for as text. Did you mean {nearest}:{word[2]}?"
        for word in map(re.compile(r"([A-Za-z_]{3,}):(?!//)(\S+)").fullmatch, words)
        if word and (nearest := fields.nearest(word[1])) and nearest != word[1].lower()
    ]


@cache
def _parser() -> Lark:
    names = "|".join((*FIELDS, *KNOWN_EXTRAS, re.escape(EXTRA_PREFIX) + r"[\w.@-]+"))
    # "Exception: " is text from a log, where "exception: " is a field that lacks its value.
    field = rf"FIELD.3: /(?:{names}):|(?i:{names}):(?=[^\s)])/"
    return Lark((files(__package__) / "grammar.lark").read_text("utf-8") + field, parser="lalr")


def _explained(error: UnexpectedInput, query: str) -> QueryError:
    token = error.token if isinstance(error, UnexpectedToken) else None
    expected = error.allowed if isinstance(error, UnexpectedCharacters) else getattr(error, "expected", set())
    at_end = token is not None and token.type == "$END"
    position = len(query.rstrip()) if at_end else error.pos_in_stream or 0
    if expected & {"TO", "BOUND", "RANGE_END"}:
        reason = "a range is written [LOW TO HIGH]"
    elif query[position : position + 1] == '"':
        reason = "this quote is never closed"
    elif "RPAR" in expected and at_end:
        reason = "a closing parenthesis is missing"
    elif query[position : position + 1] == ")" and query.count("(", 0, position) <= query.count(")", 0, position):
        reason = "this parenthesis closes nothing; put it in quotes to search for it"
    elif "RANGE_START" in expected or "LPAR" not in expected:
        reason = "a value is missing here"
    else:
        reason = "a word, phrase or field is missing here"
    return QueryError(reason, query, position)


class _Builder:
    def __init__(self, query: str) -> None:
        self._query = query

    def build(self, tree: Tree[Token], field: str, depth: int) -> Filter:
        if depth > MAX_NESTING:
            raise QueryError(f"the query is nested more than {MAX_NESTING} deep")
        trees = [child for child in tree.children if isinstance(child, Tree)]
        tokens = [child for child in tree.children if isinstance(child, Token)]
        if tree.data == "in_field":
            return self.build(trees[0], fields.field_named(tokens[0].removesuffix(":")), depth + 1)
        if trees:
            parts = tuple(self.build(child, field, depth + 1) for child in trees)
            return Not(parts[0]) if tree.data == "negation" else (Or if tree.data == "any_of" else And)(parts)
        if tree.data == "range":
            start, low, high, end = tokens
            bounds = ((">=" if start == "[" else ">", low), ("<=" if end == "]" else "<", high))
            return And(tuple(self._condition(field, bound, operator) for operator, bound in bounds))
        return self._condition(field, tokens[-1], tokens[0].value if tree.data == "comparison" else None)

    def _condition(self, field: str, token: Token, operator: str | None) -> Filter:
        quoted = token.type == "PHRASE"
        value = re.sub(r'\\(["\\])', r"\1", token[1:-1]) if quoted else str(token)
        try:
            if token == "*":
                return EVERYTHING if field == "text" else Exists(field)
            if token == "|":
                raise QueryError('write "|" in quotes to search for it')
            if token.type == "REGEX":
                return _regex(field, token[1:-1].replace(r"\/", "/"))
            if operator:
                return fields.compared(field, cast(Operator, operator), value)
            return fields.matching(field, value, wildcards=not quoted)
        except QueryError as error:
            raise QueryError(error.reason, self._query, token.start_pos or 0) from None


def _regex(field: str, pattern: str) -> Regex:
    if field in fields.NOT_TEXT:
        raise QueryError(f"{field} cannot be matched with a regex")
    try:
        pl.Series([""]).str.contains(f"(?im){pattern}")
    except pl.exceptions.ComputeError as error:
        stated = re.findall(r"(?m)error: (.+)$", str(error))
        raise QueryError(f"bad regex: {stated[-1] if stated else error}") from None
    return Regex(field, pattern)
