"""The states that cached columns can be in when a run starts."""

import shutil

STATES = ("cold", "warm", "partly dropped", "over its limit", "damaged")


def put_in_state(project, state, draw):
    """Harm the cached columns, and drop the partials, so that the next run must read every file."""
    cache = project.path / ".tallyflow"
    shutil.rmtree(cache / "partials", ignore_errors=True)
    for stamp in cache.glob("jobs/*"):
        shutil.rmtree(stamp)
    records = sorted(path for path in cache.glob("columns/*/*") if not path.suffix)
    harmed = draw.sample(records, -(-len(records) // 3))
    some = [draw.choice(sorted(record.parent.glob(record.name + "*"))) for record in harmed]
    if state == "cold":
        shutil.rmtree(cache / "columns", ignore_errors=True)
    elif state == "partly dropped":
        for path in some:
            path.unlink()
    elif state == "damaged":
        for path in some:
            content = bytearray(path.read_bytes())
            content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
            path.write_bytes(content)


def limit_room(monkeypatch, state):
    """Leave room for about two small files, if the cache is to be over its limit."""
    room = 30_000 if state == "over its limit" else 10**10
    monkeypatch.setattr("tallyflow.store.spare.MOST_BYTES", room)
