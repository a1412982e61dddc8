"""The text of a query to a filter."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from importlib.resources import files
from typing import Any, cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from emrlens.events import EXTRA_PREFIX
from emrlens.exceptions import QueryError
from emrlens.query import values
from emrlens.query.fields import BUILT_IN, NOT_TEXT, Vocabulary
from emrlens.query.filters import EVERYTHING, And, Exists, Filter, Not, Operator, Or, Regex

MAX_QUERY_CHARACTERS = 50_000
MAX_TERMS = 1000
MAX_NESTING = 50
SAVED = "saved"


def parse_query(query: str, vocabulary: Vocabulary = BUILT_IN) -> Filter:
    where, pipes = parse_start(query, vocabulary)
    if pipes:
        raise QueryError('pipes cannot be used here. To search for "|", write it in quotes')
    return where


def parse_start(query: str, vocabulary: Vocabulary) -> tuple[Filter, str]:
    """The filter, and the text of the pipes after it: first those of any saved search that it names."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise QueryError(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    return _Builder(query.encode(errors="surrogateescape").decode(errors="replace"), vocabulary, (), [0]).whole(0)


def term_for(field: str, value: object) -> str:
    """What a user would write for this value, or for none."""
    if value is None:
        return f"NOT {field}:*"
    is_plain = re.fullmatch(r"[\w.-]+", str(value)) and value not in ("AND", "OR", "NOT")
    return f"{field}:{value}" if is_plain else f'{field}:"' + re.sub(r'["\\]', r"\\\g<0>", str(value)) + '"'


def narrower(query: str, vocabulary: Vocabulary) -> Callable[[str], str]:
    """Adds a term to a query that has been parsed, before its pipes."""
    pipes = parse_start(query, vocabulary)[1]
    own = next(
        pipes[at:] for at in range(len(pipes) + 1) if query.endswith(pipes[at:]) and pipes[at : at + 1] in ("|", "")
    )
    start = query.removesuffix(own).strip()
    start = "" if start == "*" else f"({start})" if re.search(r"\bOR\b", start) else start
    return lambda term: " ".join(filter(None, (start, term, own)))


def unquoted(token: Token) -> str:
    if token.type == "REGEX":
        return token[1:-1].replace(r"\/", "/")
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.type == "PHRASE" else str(token)


@lru_cache(maxsize=64)
def _parser(known: tuple[str, ...]) -> Lark:
    names = "|".join((*map(re.escape, known), re.escape(EXTRA_PREFIX) + r"[\w.@-]+"))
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
    def __init__(self, query: str, vocabulary: Vocabulary, within: tuple[str, ...], terms: list[int]) -> None:
        """`within` has the saved searches that lead to this query, and `terms` counts for all of them."""
        self._query, self._vocabulary, self._within, self._terms = query, vocabulary, within, terms
        self._saved_pipes: list[str] = []

    def whole(self, depth: int) -> tuple[Filter, str]:
        if self._query.strip() in ("", "*"):  # which spares building the parser
            return EVERYTHING, ""
        names = (*self._vocabulary.fields, *[SAVED] * bool(self._vocabulary.searches))
        try:
            parts: list[Any] = _parser(names).parse(self._query).children
        except UnexpectedInput as error:
            raise _explained(error, self._query) from None
        where = self._build(parts[0], "text", depth, is_required=True) if parts[0] else EVERYTHING
        return where, " ".join(filter(None, (*self._saved_pipes, parts[1])))

    def _build(self, tree: Tree[Token], field: str, depth: int, *, is_required: bool) -> Filter:
        """`is_required` is for a part that every match must meet."""
        if depth > MAX_NESTING:
            raise QueryError(f"the query is nested more than {MAX_NESTING} deep")
        trees = [child for child in tree.children if isinstance(child, Tree)]
        tokens = [child for child in tree.children if isinstance(child, Token)]
        if tree.data == "in_field":
            name = tokens[0].removesuffix(":")
            field = SAVED if name.lower() == SAVED else self._vocabulary.field(name)
            return self._build(trees[0], field, depth + 1, is_required=is_required)
        if trees:
            is_required &= tree.data == "all_of"
            parts = tuple(self._build(child, field, depth + 1, is_required=is_required) for child in trees)
            return Not(parts[0]) if tree.data == "negation" else (Or if tree.data == "any_of" else And)(parts)
        if field == SAVED:
            return self._saved(tokens[-1], depth, is_required=is_required)
        if tree.data == "range":
            start, low, high, end = tokens
            bounds = ((">=" if start == "[" else ">", low), ("<=" if end == "]" else "<", high))
            return And(tuple(self._condition(field, bound, operator) for operator, bound in bounds))
        return self._condition(field, tokens[-1], tokens[0].value if tree.data == "comparison" else None)

    def _saved(self, token: Token, depth: int, *, is_required: bool) -> Filter:
        searches, name = self._vocabulary.searches, unquoted(token).lower()
        if name not in searches:
            close = get_close_matches(name, searches, 1)
            advice = f"Did you mean {close[0]}?" if close else f"There are {', '.join(searches)}."
            raise QueryError(f"{token} is not a saved search. {advice}", self._query, token.start_pos or 0)
        if name in self._within:
            raise QueryError(f"the saved search {name} names itself")
        self._count_term()
        where, pipes = _Builder(searches[name], self._vocabulary, (*self._within, name), self._terms).whole(depth + 1)
        if pipes and not is_required:
            raise QueryError(f"the saved search {name} has pipes, so it cannot stand under OR or NOT")
        self._saved_pipes.append(pipes)
        return where

    def _count_term(self) -> None:
        self._terms[0] += 1
        if self._terms[0] > MAX_TERMS:
            raise QueryError(f"the query has more than {MAX_TERMS:,} terms")

    def _condition(self, field: str, token: Token, operator: str | None) -> Filter:
        self._count_term()
        try:
            if token == "*":
                return EVERYTHING if field == "text" else Exists(field)
            if token == "|":
                raise QueryError('write "|" in quotes to search for it')
            if field == "text" and not self._vocabulary.has_extras and field not in self._vocabulary.fields:
                raise QueryError(f"name one of {', '.join(self._vocabulary.fields)} here")
            if token.type == "REGEX":
                return _regex(field, unquoted(token))
            unit, is_quoted = self._vocabulary.unit_of(field), token.type == "PHRASE"
            if operator:
                return values.compared(field, cast(Operator, operator), unquoted(token), unit, is_quoted=is_quoted)
            return values.matching(field, unquoted(token), unit, wildcards=not is_quoted)
        except QueryError as error:
            raise QueryError(error.reason, self._query, token.start_pos or 0) from None


def _regex(field: str, pattern: str) -> Regex:
    if field in NOT_TEXT:
        raise QueryError(f"{field} cannot be matched with a regex")
    values.groups_of(f"(?im){pattern}")
    return Regex(field, pattern)
