"""Masking of credentials. All digits count alike, so the secrets of a shape are those of every text that has it.

finding        the secrets of one text, from every finder:
  named          those that have a name beside them, through:
    names          which names are secret
    name_hints     which shapes may have such a name
    assignments    name=value and its like
    syntaxes       options, pairs, setters and sentences
    documents      XML, YAML, and names and values as fields
    headers        Authorization and cookies
    ties           what those four share
  tokens         those that have a telltale form, from tokens.toml
  phrases        those that their place shows, from phrases.toml
  programs       those that are given to the programs of programs.toml
  cookies        those in the column that an access log has for cookies
  private_keys   the bodies of private keys
suspects       which finders a shape is worth putting to
views          the decoded text that finders read
values         where a value ends
looks          which values are no secret, and which look like credentials
lines          which lines must stay in one record
parts          what they share, and the words of words.toml
"""

import polars as pl

from emrlens.parsers.secrets import suspects
from emrlens.parsers.secrets.finding import secrets_of, with_masks
from emrlens.parsers.secrets.parts import MASK, Finder, Secret
from emrlens.parsers.secrets.views import has_numbered_escape
from emrlens.shapes import ShapedTexts

__all__ = ["MASK", "find_secrets", "mask_secrets", "masked_text", "masked_values", "may_hold_secret"]

_CLEAN_SHAPES = suspects.CleanShapes()


def find_secrets(text: str) -> list[tuple[int, int]]:
    """The start and end of each secret, in order and not overlapping."""
    return [(secret.start, secret.end) for secret in secrets_of(text)]


def masked_text(text: str) -> str:
    return with_masks(text, secrets_of(text))


def may_hold_secret(shapes: pl.Series) -> pl.Series:
    """True for every text that holds a secret, and for some others. It takes texts or their shapes."""
    return suspects.has_hint(shapes.str.replace_all("[1-9]", "0"))


def mask_secrets(texts: ShapedTexts, is_cut: pl.Series) -> ShapedTexts:
    """`is_cut` marks the texts that the end of a file cut short. If nothing is masked, `texts` itself is returned."""
    secrets_by_shape, finders_by_shape = _judge_shapes(texts.shapes)
    cut = is_cut.arg_true()
    cut = cut.filter(suspects.may_end_in_secret(texts.shapes[texts.shape_numbers[cut]])) if len(cut) else cut
    wanted = pl.Series([*secrets_by_shape, *finders_by_shape], dtype=pl.UInt32)
    if wanted.is_empty() and cut.is_empty():
        return texts
    rows, cut_rows = texts.shape_numbers.is_in(wanted.implode()).scatter(cut, True).arg_true(), set(cut)
    masked = {}
    for row, number, text in zip(rows, texts.shape_numbers[rows], texts.restore(rows), strict=True):
        if row in cut_rows:
            secrets = secrets_of(text, is_cut=True)
        else:
            secrets = secrets_by_shape.get(number) or secrets_of(text, finders_by_shape[number])
        if secrets:
            masked[row] = with_masks(text, secrets)
    return texts.replaced(pl.Series(list(masked), dtype=pl.UInt32), list(masked.values())) if masked else texts


def masked_values(values: pl.Series) -> pl.Series:
    if (rows := may_hold_secret(values).arg_true()).is_empty():
        return values
    texts = mask_secrets(ShapedTexts.of(values.gather(rows)).compacted(), pl.repeat(False, len(rows), eager=True))
    return values.clone().scatter(rows, texts.restore(pl.int_range(len(rows), eager=True)))


def _judge_shapes(shapes: pl.Series) -> tuple[dict[int, list[Secret]], dict[int, list[Finder]]]:
    """The secrets of the shapes that have any, and the finders for the shapes whose texts must be read one by one."""
    hashes = shapes.hash()
    is_new = ~_CLEAN_SHAPES.has(hashes)
    hinted = suspects.finders_by_shape(shapes, is_new.arg_true())
    secrets_by_shape, finders_by_shape = {}, {}
    for (number, finders), shape in zip(hinted.items(), shapes[pl.Series(list(hinted), dtype=pl.UInt32)], strict=True):
        if has_numbered_escape(shape):
            finders_by_shape[number] = finders
        elif secrets := secrets_of(shape, finders):
            secrets_by_shape[number] = secrets
    unclean = pl.Series([*secrets_by_shape, *finders_by_shape], dtype=pl.UInt32)
    _CLEAN_SHAPES.add(hashes.filter(is_new.scatter(unclean, False)))
    return secrets_by_shape, finders_by_shape
