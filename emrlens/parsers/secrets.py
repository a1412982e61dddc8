"""Masking of credentials. A rule treats all digits alike, so that shapes show which texts hold a secret."""

import re
from itertools import chain
from typing import NamedTuple

import polars as pl

from emrlens.columns import on_all_cores, spaced
from emrlens.events import COLOUR_CODE, HARD_SPACE
from emrlens.shapes import ShapedTexts

MASK = "***"


class Rule(NamedTuple):
    hint: str  # in every text that holds such a secret; polars finds it fast, in any case
    regex: re.Pattern[str]  # the last group that matched is the secret
    sample: str  # with SECRET where the secret stands


def _rule(hint: str, regex: str, sample: str) -> Rule:
    return Rule(hint, re.compile(regex, re.IGNORECASE | re.ASCII), sample)


_NAME = (
    r"(?:pass(?:word|wd|phrase)|[._-]pass|(?:store|key)pass|[;?&_]pwd|secret(?:[ ._-]?access)?(?:[ ._-]?key)?"
    r"|(?:session|security)[ ._-]?token|(?:access|auth|refresh|api|bearer|delegation)[._-]?token|[;?&._-]token"
    r"|(?:api|private|encryption|account)[._-]?key)"
)
_NOT_SECRET = (
    r"""(?!(?:\*+(?:\(redacted\))?|null|none|true|false|yes|no|\$\{[^}\s]*\})?(?:[\s"'\\<]|[,;&)\]}]+(?![^\s"'])|$))"""
)
_QUOTED = (
    rf'''"{_NOT_SECRET}((?:[^"\\\n]|\\.?)+)|'{_NOT_SECRET}((?:[^'\\\n]|\\.?)+)|\\"{_NOT_SECRET}((?:[^\\\n]|\\(?!"))+)'''
)
# To the next space or quote, less the punctuation of the sentence or list around it.
_BARE = rf"""{_NOT_SECRET}(?![\[{{]["'\s\]}}{{])((?:[^\s"\\]|\\(?!"))*[^\s"'\\,;)\]}}])"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_QUOTE = r"""(?:\\?["'])?"""
_KEY_CHARACTER = "[A-Z0-9/+]"

RULES = (
    _rule(
        r"[?&;\t](?:x-amz-|x-goog-)?sig(?:nature)?=|signature=",
        rf"""(?:[?&;\t]sig|(?:[?&;\t-]|, ?)signature)={_NOT_SECRET}([^\s&"'\\,<)]+)""",
        "GET https://logs.s3.amazonaws.com/a.gz?X-Amz-Expires=60&X-Amz-Signature=SECRET&x-id=GetObject",
    ),
    _rule(
        rf"[?&\t][a-z0-9._-]*{_NAME}=|[?&\t](?:token|pwd)=",  # a W3C log has the query in a column of its own
        rf"""[?&\t](?:[\w.-]{{0,80}}{_NAME}|token|pwd)={_NOT_SECRET}([^\s&"\\]*[^\s&"'\\,)])""",
        "jdbc:mysql://db:3306/shop?user=etl&password=SECRET&useSSL=true",
    ),
    _rule(
        rf"{_NAME}{COLOUR_CODE}*{_QUOTE}{COLOUR_CODE}*[ \t]*(?:[=:]|->|\\=)",
        rf"(?<!/etc/){_NAME}{COLOUR_CODE}*+{_QUOTE}{COLOUR_CODE}*+(?:[ \t]*(?:=>|->|:)[ \t]*|\\?=|[ \t]+=[ \t]*)"
        rf"(?:{COLOUR_CODE}+[ \t]*)?+(?!\*\*\*&){_VALUE}",
        "spark-submit --conf spark.hadoop.fs.s3a.secret.key=SECRET job.py",
    ),
    _rule(
        rf"{_NAME}{_QUOTE}[ \t,]",
        rf"""(?:(?<![\w-])--?[\w-]{{0,60}}?(?:{_NAME}|token)(?:{_QUOTE}, ?|[ \t]+)(?!-)"""
        rf"""|(?m:(?:^|\bset )[ \t]*(?:\w+[._]){{1,12}}{_NAME})[ \t]+(?![=:])"""
        rf"""|[(\[]{_QUOTE}(?:[\w-]+\.){{1,12}}[\w-]{{0,40}}?{_NAME}{_QUOTE}, ?"""
        rf"""|\(["']{_NAME}["'], ?|\b(?:password|secret_access_key|session_token) (?=')){_VALUE}""",
        "sqoop import --username etl --password SECRET --table orders",
    ),
    _rule(
        rf"{_NAME}(?:</name>|>)",
        rf"{_NAME}(?:</name>\s*<value>|>(?=[^<\n]*(?:</|\Z))){_NOT_SECRET}([^<\n]+)",
        "<name>javax.jdo.option.ConnectionPassword</name>\n  <value>SECRET</value>",
    ),
    _rule(
        r"://[^\s/:@]*:[^\s]*@",
        r"""://[^\s/:@\[]{0,200}:(?!\d{1,5}(?:[/,;?]|\\n))((?:[^\s"@]{1,300})(?:@[^\s"@/,;]{0,100}){0,3})@""",
        "Opening postgresql://etl:SECRET@db.internal:5432/shop",
    ),
    _rule(r"jdbc:oracle:", r"jdbc:oracle:\w+:\w+/([^\s@]+)", "jdbc:oracle:thin:etl/SECRET@db:1521/shop"),
    _rule(
        r"identified by|authorization",
        rf"""\bidentified by (?:{_QUOTED})"""
        rf"""|authorization{_QUOTE}[=:] ?{_QUOTE}(?:basic|bearer|aws [^\s:]+:) ?([^\s"'\\,]+)""",
        "Authorization: Bearer SECRET",
    ),
    _rule(
        r"(?:mysql|mariadb|beeline|sshpass|curl).* -(?:p|u|-user)",
        rf"\b(?:(?:mysql\w{{0,8}}|mariadb)(?: [^\n|]{{0,500}}?)? (?-i:-p)"
        r"|(?:beeline|sshpass)(?: [^\n|]{0,500}?)? -p +"
        rf"|curl(?: [^\n|]{{0,500}}?)? (?:-u|--user) +{_QUOTE}[^\s:]+:){_VALUE}",
        "+ beeline -u jdbc:hive2://localhost:10000 -n etl -p SECRET -f daily.hql",
    ),
    # AWS credentials with no name beside them: a secret key after its key id, and session tokens by their first bytes.
    _rule(
        r"A[KS]IA[A-Z0-9]{16}",
        rf"(?-i:A[KS]IA[A-Z0-9]{{16}})(?:[^\n]{{0,40}}?[^\w/+.-]({_KEY_CHARACTER}{{40}})(?![\w/+])"
        rf"""|[\s,:"']{{1,4}}({_KEY_CHARACTER}{{1,39}})\Z)""",
        "credentials AKIAIOSFODNN7EXAMPLE SECRET loaded",
    ),
    _rule(
        r"IQoJb[0-9]Jp|GZXIvYXdz|DYXdzE|AgoJb[0-9]Jp",
        r"(?-i:\b((?:IQoJb[0-9]Jp|AgoJb[0-9]Jp|F[Qw]oGZXIvYXdz|[AF]QoDYXdzE)[A-Za-z0-9/+=%]*))",
        "signing requests with SECRET today",
    ),
)
# Until its @ arrives, a password in a URL looks like anything after a colon except a port.
_CUT_OFF_URL = re.compile(r"""://[^\s/:@\[]{0,200}:(?!\d{1,5}(?:\W|\Z))([^\s"@]{1,300})\Z""")


def mask_secrets(texts: ShapedTexts, is_cut: pl.Series) -> ShapedTexts:
    """`is_cut` marks the texts that the end of a file cut short."""
    suspects = spaced(texts.shapes).to_frame("shape").with_row_index("number")
    suspects = suspects.filter(on_all_cores(suspects["shape"], pl.col("text").str.contains(_any_hint())))
    rules_of: dict[int, list[re.Pattern[str]]] = {}
    for rule in RULES if suspects.height else ():
        for number, shape in suspects.filter(pl.col("shape").str.contains(_any_case(rule.hint))).iter_rows():
            if rule.regex.search(shape):
                rules_of.setdefault(number, []).append(rule.regex)

    cut = is_cut.arg_true()
    cut_in_url = set(cut.filter(texts.shapes[texts.shape_numbers[cut]].str.contains(r"://[^ ]*$")))
    if not (rules_of or cut_in_url):
        return texts
    is_suspect = pl.repeat(False, len(texts.shapes), eager=True).scatter(
        pl.Series(list(rules_of), dtype=pl.UInt32), True
    )
    rows = pl.Series(sorted({*cut_in_url, *texts.rows_where(is_suspect)}), dtype=pl.UInt32)
    masked = []
    for row, number, text in zip(rows, texts.shape_numbers.gather(rows), texts.restore(rows), strict=True):
        for regex in (*rules_of.get(number, ()), *([_CUT_OFF_URL] if row in cut_in_url else ())):
            text = _hidden(regex, text)
        masked.append(text)
    return texts.replaced(rows, masked)


def masked_values(values: pl.Series) -> pl.Series:
    if (rows := values.str.contains(_any_hint()).arg_true()).is_empty():
        return values
    texts = mask_secrets(ShapedTexts.of(values.gather(rows)), pl.repeat(False, len(rows), eager=True))
    return values.clone().scatter(rows, texts.restore(pl.int_range(len(rows), eager=True)))


def may_hold_secret(shapes: pl.Series) -> pl.Series:
    """True for every text that holds a secret, and for some others. It treats all digits alike."""
    return spaced(shapes).str.contains(_any_hint())


def find_secrets(text: str) -> list[tuple[int, int]]:
    """The start and end of each secret, in order and not overlapping."""
    plain = text.replace(HARD_SPACE, " ")
    spans: list[tuple[int, int]] = []
    for start, end in sorted(
        found.span(found.lastindex or 0) for rule in RULES for found in rule.regex.finditer(plain)
    ):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _any_hint() -> str:
    return _any_case("|".join(rule.hint for rule in RULES))


def _any_case(regex: str) -> str:
    return f"(?i){regex}".replace(r"\s", r" \t\n")


def _hidden(regex: re.Pattern[str], text: str) -> str:
    secrets = (found.span(found.lastindex or 0) for found in regex.finditer(text.replace(HARD_SPACE, " ")))
    edges = [0, *chain.from_iterable(secrets), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
