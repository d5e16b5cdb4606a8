"""The content tells a compression, whatever the name's ending says."""

from itertools import permutations

import pytest
from project import COMPRESS


def test_each_compression_is_read_under_each_name(project):
    for number, (name, content) in enumerate(permutations(COMPRESS, 2)):
        project.write(f"data/{number}.csv{name}", COMPRESS[content](b"n\n%d\n" % number), raw=True)
    assert project.run({}, {"sum": ["n"]}).rows() == [["12", "66"]]


def test_damage_is_named_by_the_content(project):
    packed = COMPRESS[".xz"](b"n\n1\n")
    project.write("data/a.csv.gz", packed[:20] + bytes(8) + packed[28:], raw=True)
    assert "corrupt xz data" in project.fails({}, {})


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-8"])
@pytest.mark.parametrize("ending", [*COMPRESS, ".dat"])
def test_a_compressed_lookup_may_have_an_encoding(project, ending, encoding):
    packed = COMPRESS.get(ending, COMPRESS[".gz"])("code,région\nN1,Zürich\n".encode(encoding))
    project.write(f"codes{ending}", packed, raw=True)
    project.write("data/a.csv", "code\nN1\n")
    lookup = {"file": f"codes{ending}", "on": "code", "encoding": encoding}
    assert project.run({"lookup": lookup}, {"by": ["région"]}).rows() == [["Zürich", "1"]]
