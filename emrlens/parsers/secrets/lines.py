"""Regexes for the shapes of lines that a secret can span. Such lines must be in one record to be masked together.

All choices of a regex are tied to the same end of the line, so that polars reads only that end.
"""

from emrlens.parsers.secrets.names import CLEAR_STEMS
from emrlens.parsers.secrets.private_keys import BEGINS

_NAME = rf"(?i-u:(?:{'|'.join(CLEAR_STEMS)})[a-z0_.-]*)"
_QUOTE = r"""\\*["']?"""
_END = r"[ \t]*$"
_VALUE_LABEL = rf"^[ \t{{-]*{_QUOTE}[A-Za-z_]*(?:[Vv]alue|VALUE){_QUOTE}[ \t]*[:=]"
_NAME_FIELD = rf"(?:[Nn]ame|[Kk]ey|NAME|KEY){_QUOTE}[ \t]*[:=][ \t]*{_QUOTE}[A-Za-z0_./:-]*{_NAME}{_QUOTE},?{_END}"

# The first line ends with a name, and the second is a value alone.
AWAITS_VALUE = (
    rf"(?:{_NAME}(?:{_QUOTE}(?: is|</arg)?[ \t]*[:=,>][ \t]*[\\(]?|[ \t]+\\)|(?:^|[ \t])-[A-Za-z0_.-]*{_NAME}"
    rf"|A[KS]IA[A-Z0]{{16}}{_QUOTE},?){_END}"
)
IS_VALUE = rf"""^[ \t]*(?:- )?(?:[^ \t]+|"[^"]*"|'[^']*')[,)]?(?: \\)?{_END}"""
# The first line is a part of a command or a list that goes on.
GOES_ON = rf"""(?: \\|["'],){_END}"""
IS_ARGUMENT = r"""^(?:-[A-Za-z-]|["']-)"""
# A name and its value are fields on two lines, in either order.
IS_FIELD = rf"{_NAME_FIELD}|{_VALUE_LABEL}[ \t]*[^ \t]+{_END}|</(?:name|value)>{_END}"
IS_OTHER_FIELD = rf"{_VALUE_LABEL}|^[ \t]*<value>|^[ \t]*<name>[A-Za-z0_.-]*{_NAME}<|^[ \t]*{_QUOTE}{_NAME_FIELD}"

# A block is a private key, or a YAML value of several lines.
OPENS_KEY = rf"(?:{BEGINS})(?:\\n|[\"'])*{_END}"
_BASE64 = "[A-Za-z0+/]"
CONTINUES_KEY = (
    rf"""(?:^|[ \t"])(?:{_BASE64}{{16,}}=*|{_BASE64}*={_BASE64}{{0,4}}=?)(?:\\n|["'])*{_END}|^[ \t]*{_BASE64}+{_END}"""
    rf"|(?:Proc-Type|DEK-Info|^Version|^Comment): [^ ]+(?: [^ ]+)?$|-----END [A-Z0 ]+-----[\"']?{_END}"
)
OPENS_BLOCK = rf"{_NAME}{_QUOTE}:[ \t]*[|>][+-]?{_END}"

MAY_LEAD = "|".join((AWAITS_VALUE, GOES_ON, IS_FIELD, OPENS_KEY, OPENS_BLOCK))
