"""Defines the array types and constants that the loops share with their callers."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.uint32]  # also row, record and group numbers
Integers = NDArray[np.int64]
Days = NDArray[np.int32]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PADDING = 128  # every buffer has this many spare bytes, so that a loop may load past its end
SLACK = 16  # and may store this far past a span that has a gap after it
TILE = 512  # the cells that a loop takes through its steps together
ABSENT = 0xFFFFFFFF  # in place of a group's number
TAB, LF, CR, SPACE = 9, 10, 13, 32

# Content flags: what a text may contain. A clear bit is certain; a set one is not.
NOT_UTF8, LOW_BYTES, NON_ASCII, COMBINING, BOM = 1, 2, 4, 8, 16
# Split flags: what splitting found in a block.
QUOTED, ESCAPED, INNER_LINES, EMPTY_CELLS = 1, 2, 4, 8
# How spaces stand around a separator: one after it, or any number in its place.
SPACED, ALIGNED = 1, 2
# Why a record is not plainly a row. A SUSPECT may also have a WRONG_WIDTH.
OPEN, STRAY, COMMENT, BLANK, WRONG_WIDTH, SUSPECT = 1, 2, 3, 4, 8, 16
# Bits of a table of suspect cells: by a record's first two bytes, by a cell's signature, by a
# byte, and by the signature of the header's first name.
BY_START, BY_CELL, IN_RULE, BY_FIRST_NAME = 1, 2, 4, 8
# Bits of a table of labels: a cell's edges, a word read from either end, a cell such as "all",
# and a byte that may pad a label.
FIRST_THREE, LAST_THREE, LABEL_START, LABEL_END, NO_NAME, AT_THE_EDGE = 1, 2, 4, 8, 16, 32
# The words that describe a path of JSON keys.
PARENT, KEY_START, KEY_LENGTH, FOLLOWER, PATH_WORDS = 0, 1, 2, 3, 4
WORD_DIGITS = 18  # of a number that one word holds

# In place of a number's decimal places.
EMPTY, UNUSUAL, TOO_LONG = -1, -2, -3
# Kinds of code: 192.168.100.200; 01234, +4930123456 or 12E3; and one of over 38 digits.
ADDRESS, CODE, LONG_CODE = 1, 2, 3
# In place of a time.
NO_TIME = -(2**63)
UNUSUAL_TIME = NO_TIME + 1
# The forms that some ISO times have. An empty cell has NO_FORM, and a FAR time may lie outside 1677 to 2262.
DATE, CLOCK, ZONED, NO_FORM, FAR = 1, 2, 4, 8, 16

# The columns in which the numbers of a group are accumulated. The last three take two words each.
COUNT, PLACES, SUM, LEAST, GREATEST = 0, 1, 2, 4, 6
INTEGER_BYTES = 10  # as part of a key

# What `split_json_values` goes through, and the words of its state.
IN_AN_ARRAY, ONE_VALUE, SEQUENCE = range(3)
DEPTH, IN_STRING, IS_ESCAPED, ENDS, SPLIT_WORDS = range(5)

# The fields of an access log, as `split_log_lines` stores them.
LOG_FIELDS = ("client", "user", "time", "request", "status", "bytes", "referer", "agent")

# What a cell of an xlsx sheet holds.
NUMBER, SHARED_TEXT, INLINE_TEXT, TRUTH = range(4)

# How a column is written as CSV: as it is; in quotes where needed; also with an apostrophe before a formula.
CSV_BARE, CSV_QUOTED, CSV_GUARDED = range(3)
