"""Arrow's threads may release a file's bytes while Python exits. If Python owns them, that aborts it."""

import pickle

import pyarrow as pa
import pytest

import tallyflow


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize("mapped_from", [0, 1 << 20])
def test_arrow_reads_a_result_from_its_own_memory(project, monkeypatch, mapped_from, is_pickled):
    monkeypatch.setattr("tallyflow.outputs.result.MAPPED_FROM", mapped_from)
    project.write("a.csv", "k,n\na,1\n")
    result = tallyflow.sql("from 'a.csv'")
    result = pickle.loads(pickle.dumps(result)) if is_pickled else result
    sources, lent, py_buffer, reader = [], [], pa.py_buffer, pa.BufferReader
    monkeypatch.setattr(pa, "py_buffer", lambda owner: lent.append(py_buffer(owner)) or lent[-1])
    monkeypatch.setattr(pa, "BufferReader", lambda source: sources.append(source) or reader(source))
    assert result.arrow.to_pylist() == result.table.to_dict("records") == [{"k": "a", "n": 1}]
    assert "<td>a</td>" in result._repr_html_()
    assert len(sources) == 3 and all(isinstance(source, pa.Buffer) for source in sources)
    assert {source.address for source in sources}.isdisjoint(buffer.address for buffer in lent)
