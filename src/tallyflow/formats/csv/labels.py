"""Recognises the words with which people label a total, in the common languages."""

import re
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from tallyflow.kernels import codes
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text

TOTAL_WORDS = """
    total totals subtotal subtotals sub-total sum totale totales totali totais totaux totaal totalt
    totalen subtotaal eindtotaal subtotale sous-total summe summen gesamt insgesamt gesamtsumme
    gesamtbetrag gesamtergebnis zwischensumme endsumme delsumma totalsumma ialt yhteensä razem
    ogółem łącznie celkem celkom összesen ukupno skupaj toplam итого итог всего разом всього усього
    общо σύνολο المجموع الإجمالي مجموع סה"כ कुल योग รวม tổng jumlah 합계 총계 소계
""".split()
# These scripts put no space between words.
JOINED_WORDS = "合計 合计 総計 总计 總計 小計 小计 集計 汇总".split()
# These are also names of people, places or currencies.
DOUBTFUL_WORDS = "suma summa somma somme soma som ergebnis".split()
STATISTIC_WORDS = """
    average averages avg mean count durchschnitt mittelwert anzahl moyenne promedio média gemiddelde
    среднее 平均
""".split()
# What follows or precedes a total's word in a label, but not in a name such as Total Recall.
QUALIFIERS = frozenset(
    """
    grand sub net gross overall running page all amount amounts sales rows records lines items count
    value due paid general général generale geral genel complessivo общий cộng q to date year month
    week day quarter
    """.split()
)
CONNECTIVES = frozenset("of for für de du per por voor по за".split())
# What a total puts in a column of names.
PLACEHOLDERS = frozenset(
    "all alle tous toutes todos todas tutti any overall все na nan null none".split()
)
LONGEST_LABEL = 80
PADDING = " \t*#=_:.-([{)]}<>"


class Label(NamedTuple):
    """Describes a cell that starts or ends with the word for a total or a statistic."""

    kind: Literal["total", "doubtful", "statistic"]
    word: str
    rest: str  # the cell's other words
    leads: bool  # the word comes first

    @property
    def other_words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+", self.rest)

    @property
    def is_bare(self) -> bool:
        """Tell whether the label names nothing in particular, as "Total" and "Grand total" do."""
        return QUALIFIERS.issuperset(self.other_words)


_KINDS: dict[str, Literal["total", "doubtful", "statistic"]] = {
    **dict.fromkeys([*TOTAL_WORDS, *JOINED_WORDS], "total"),
    **dict.fromkeys(DOUBTFUL_WORDS, "doubtful"),
    **dict.fromkeys(STATISTIC_WORDS, "statistic"),
}
_SPACED = "|".join(sorted(_KINDS.keys() - JOINED_WORDS, key=lambda word: (-len(word), word)))
_JOINED = "|".join(JOINED_WORDS)
_LEADING = re.compile(rf"((?:{_SPACED})(?![\w'-])|{_JOINED})(.*)", re.S)
_TRAILING = re.compile(rf"(.*?)((?<![\w'-])(?:{_SPACED})|{_JOINED})", re.S)
_ENDINGS = tuple(_KINDS)


def label_of(cell: str) -> Label | None:
    """Return the cell as a label; None unless it starts or ends with a total's or a statistic's word."""
    text = cell.strip(PADDING).lower()
    if len(text) > LONGEST_LABEL:
        return None
    if text.startswith(_ENDINGS) and (match := _LEADING.fullmatch(text)):
        return Label(_KINDS[match[1]], match[1], match[2].strip(), True)
    if text.endswith(_ENDINGS) and (match := _TRAILING.fullmatch(text)):
        return Label(_KINDS[match[2]], match[2], match[1].strip(), False)
    return None


def is_placeholder(cell: str) -> bool:
    """Tell whether the cell stands for no name in particular, as `all` and `-` do."""
    letters = re.sub(r"[\W_]", "", cell).lower()
    return not letters or letters in PLACEHOLDERS


def _spellings(words: list[str]) -> set[bytes]:
    return {
        spelling.encode() for word in words for spelling in (word, word.upper(), word.capitalize())
    }


@cache
def label_table() -> codes.Bytes:
    """Return the table in which `loops.find_labels` looks cells up."""
    words, table = _spellings(list(_KINDS)), np.zeros(1 << 16, np.uint8)
    table[list(PADDING.encode())] = codes.AT_THE_EDGE
    for flag, entries in (
        (codes.FIRST_THREE, {word[:3] for word in words}),
        (codes.LAST_THREE, {word[-3:] for word in words}),
        (codes.LABEL_START, words),
        (codes.LABEL_END, words),
        (codes.NO_NAME, _spellings(list(PLACEHOLDERS))),
    ):
        loops.mark_words(*Text.of(entries).spans, flag, table)
    return table
