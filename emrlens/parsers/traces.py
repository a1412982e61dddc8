"""Exceptions and stack traces: the innermost exception of an event, and the fingerprint of its error."""

import polars as pl

from emrlens.columns import uncoloured
from emrlens.parsers.masks import mask, short_ids

_NAME = r"[A-Za-z_$][A-Za-z0-9_$]*"
_QUALIFIED = rf"(?:{_NAME}\.)+{_NAME}"
_CLASS_OR_MODULE = rf"(?:{_NAME}\.)*{_NAME}"
_ENDING = "(?:Exception|Error|Throwable)"
EXCEPTION_CLASS = rf"(?:{_NAME}\.)*(?:[A-Z][A-Za-z0-9_$]*(?:{_ENDING}|Exception\${_NAME})|Exception|Throwable)"
_PACKAGED_CLASS = rf"(?:[a-z][a-z0-9_]*\.){{2,}}(?:[A-Z][A-Za-z0-9_$]*)?{_ENDING}(?:\${_NAME})?"

# Each way of stating an exception ends with the class and at most the one character after it.
_STATED = "|".join(
    (
        rf'(?m:^(?:Caused by: |Exception in thread "[^\n]*" |: ){_QUALIFIED}(?:[:(]| *$))',
        rf'(?m:^[ |]+File "[^\n]*\n(?:[ \t][^\n]*\n)*[ |]*{_CLASS_OR_MODULE}(?::|$))',  # Python's last line
        rf"(?m:^(?:Caused by: )?{EXCEPTION_CLASS}(?:[:(]| *$))",
        rf"(?m:[ :\[(]{_PACKAGED_CLASS}(?:[:(]| *$))",
        rf"(?:FAILED: |Exception:? |Error:? )[A-Z][A-Za-z0-9]*{_ENDING}[:( ]",
    )
)
_CLASS_AT_END = rf"({_CLASS_OR_MODULE})[:( ]*$"
_FRAME = r'(?m:^[ \t]*at [^ (\n]+ ?\(|^[ |]+File "[^\n]*)'
# Exceptions thrown while handling or closing are no causes.
_AFTERMATH = (
    r"(?s:\n(?:During handling of the above exception|The above exception was the direct cause).*)"
    r"|\n[ \t]+Suppressed: [^\n]*(?:\n[ \t][^\n]*)*"
)
_VOLATILE_IN_FRAMES = "|".join(
    (
        r"[^\n]*(?:MethodAccessor|ConstructorAccessor|MethodHandle|LambdaForm|\$\$Lambda)[^\n]*",  # the JVM's own
        r"\$\$(?:Enhancer|FastClass)[^.\n]*",
        r"[^\n]*/",  # modules, and the folders that scripts were copied to
        r"(?-u:\b)[0a-f]{8,}|_[0a-f]{8,}",
        r'line 0+|0|(?m:^[ \t]*at |^[ |]+File ")',
    )
)
_CODE = (
    r"(?i-u:(?:status|exit|error|return|response) ?(?:code|status)|with code|with status|\bret|Errno)"
    r"(?: is| of)?[ :='\"]+-?[0-9]{1,5}(?-u:\b)"
)
# How the structured logs of Spark, log4j 2 and Airflow 3 write an exception and a frame.
_WITHIN_OBJECT = r'(?:[^{}"]|"(?:[^"\\]|\\.)*")'
_JSON_EXCEPTION = (
    rf'"(?:exception|cause|error|thrown|error_detail)" ?: ?\[?\{{{_WITHIN_OBJECT}*?'
    r'"(?:class|type|name|exc_type)" ?: ?"([^"]+)"'
)
_JSON_FRAME = r'\{[^{}]*?"class" ?: ?"([^"]*)", ?"method" ?: ?"([^"]*)"[^{}]*\}'

MAY_STATE_EXCEPTION = (
    r'(?:Exception|Error|Throwable)(?:[:( $"\x1b]|\\n|(?m:$))|Caused by: |File [\\"\x1b]|"exception" ?:'
)


def as_plain_trace(text: pl.Series, is_json: pl.Series) -> pl.Series:
    """Without colours, and those inside JSON laid out as Java or Python would print them."""
    text = uncoloured(text)
    if not is_json.any():
        return text
    plain = (
        text.filter(is_json)
        .str.replace_all(_JSON_EXCEPTION, "\nCaused by: json.${1}:\n")
        .str.replace_all(_JSON_FRAME, "\n\tat ${1}.${2}(\n")
        .str.replace_all(r'": ?"|", ?"|"\}', "\n")
        .str.replace_many([r"\\", r"\n", r"\t", r"\"", "Caused by: json."], ["\\", "\n", "\t", '"', "Caused by: "])
    )
    return text.clone().scatter(is_json.arg_true(), plain)


def _classes(trace: pl.Expr) -> pl.Expr:
    return trace.str.extract_all(_STATED).list.eval(
        pl.element().str.replace(r"(?s).*[ \n]([^ \n]+ *)$", "$1").str.extract(_CLASS_AT_END)
    )


def outline(trace_shape: pl.Expr) -> dict[str, pl.Expr]:
    """What identifies a trace, from its shape: the `chain` of exception classes, and the `frames` without numbers."""
    frames = trace_shape.str.extract_all(_FRAME).list.join("\n").str.replace_all(_VOLATILE_IN_FRAMES, "")
    return {"chain": _classes(trace_shape).list.join(" "), "frames": frames.str.replace_all(r"\n+", "\n")}


def innermost_exception(trace: pl.Expr) -> pl.Expr:
    return _classes(trace.str.replace_all(_AFTERMATH, "")).list.last()


def fingerprints(errors: pl.DataFrame) -> pl.Series:
    """The error group of each row, from its `trace`, `message` and the columns of `outline`."""
    codes = pl.col("trace").str.extract_all(_CODE).list.eval(pl.element().str.extract(r"(-?[0-9]+)$"))
    untraced = mask(pl.when(pl.col("frames") == "").then("message")).fill_null("")
    key = pl.concat_str("chain", "frames", untraced, codes.list.unique().list.sort().list.join(" "), separator="|")
    return short_ids(errors.select(key).to_series())
