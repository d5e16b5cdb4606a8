"""Writes the demo's synthetic inputs."""

import gzip
import math
import random
import shutil
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.results import MARKER
from tallyflow.store.workspace import Workspace

FOLDER = Path("demo_data")
RESULT_ANNOUNCED = datetime(2008, 11, 5, 4)  # UTC
OUTAGE = (datetime(2008, 11, 1, 9), datetime(2008, 11, 1, 15))
FIRST_NAMES = "Eva Petr Ota Jana Anna Karel Marie Jiří Tomáš Lucie Věra Pavel Hana Josef".split()
LAST_NAMES = "Král Vlk Novák Malý Černý Dvořák Veselý Horák Pokorný Marek Beneš Fiala".split()
WORDS = "the of and a to in count file row hour every new reads only once exact".split()


def write_demo_data(workspace: Workspace) -> None:
    folder = workspace.root / FOLDER
    if (folder / MARKER).exists():
        return
    if folder.exists():
        raise TallyError(f"{FOLDER} exists, and tallyflow did not make it. Run the demo elsewhere.")
    draft = workspace.state / "demo"
    shutil.rmtree(draft, ignore_errors=True)
    for name in ("wiki", "delivery", "text"):
        (draft / name).mkdir(parents=True)
    rng = random.Random(2008)
    _traffic(draft / "wiki", rng)
    _delivery(draft, rng)
    _people(draft / "people.csv", rng)
    for number in range(2):
        lines = (" ".join(rng.choices(WORDS, range(len(WORDS), 0, -1), k=9)) for _ in range(300))
        (draft / "text" / f"book{number}.txt").write_text("\n".join(lines) + "\n")
    (draft / MARKER).write_text("Synthetic data for tallyflow's demo. Delete it at will.\n")
    draft.rename(folder)


def _traffic(folder: Path, rng: random.Random) -> None:
    """Hourly files in the pagecounts format, with a daily rhythm, one spike and one outage."""
    for hour in (datetime(2008, 10, 30, 4) + timedelta(hours=n) for n in range(9 * 24)):
        if OUTAGE[0] <= hour < OUTAGE[1]:
            continue
        rhythm = 1 + 0.55 * math.cos((hour.hour - 21) / 24 * math.tau)
        after = (hour - RESULT_ANNOUNCED) / timedelta(hours=1)
        spike = 22 * math.exp(-abs(after) / 2.2) + 5 * math.exp(-abs(after - 6) / 18) * rhythm
        interest = {"Barack_Obama": 9000, "Family_of_Barack_Obama": 900, "John_McCain": 3500}
        pages = [(title, share * (rhythm + spike)) for title, share in interest.items()]
        pages += [(f"Page_{n}", 400_000 * rhythm / (n + 1)) for n in range(40)]
        lines = [
            f"{language} {title} {(hits := round(mean * share * rng.uniform(0.93, 1.07)))} {hits * 9000}\n"
            for language, share in (("de", 0.16), ("en", 1), ("fr", 0.09))
            for title, mean in pages
        ]
        name = f"pagecounts-{hour + timedelta(hours=1):%Y%m%d-%H%M%S}.gz"
        (folder / name).write_bytes(gzip.compress("".join(lines).encode(), 1))


def _delivery(folder: Path, rng: random.Random) -> None:
    rows, cents = Counter[str](), Counter[str]()
    for number in range(3):
        lines = ["id,customer,region,amount\n"]
        for row in range(2000):
            (region,) = rng.choices(["APAC", "EMEA", "LATAM", "NA"], [5, 6, 2, 7])
            amount = rng.randrange(100_000)
            rows[region] += 1
            cents[region] += amount
            customer = f'"{rng.choice(LAST_NAMES)}, {rng.choice(FIRST_NAMES)}"'
            lines.append(
                f"{number * 2000 + row},{customer},{region},{amount // 100}.{amount % 100:02}\n"
            )
        (folder / "delivery" / f"part-{number}.csv.gz").write_bytes(
            gzip.compress("".join(lines).encode())
        )
    control = "".join(
        f"{key},{rows[key]},{cents[key] // 100}.{cents[key] % 100:02}\n" for key in sorted(rows)
    )
    (folder / "control.csv").write_text("region,rows,amount\n" + control)


def _people(path: Path, rng: random.Random) -> None:
    lines = (
        f"{rng.choice(FIRST_NAMES)},{rng.choice(LAST_NAMES)},{rng.randrange(6 * 10**8, 8 * 10**8)},"
        f"{int(80_000 * rng.random() ** 1.5):05}\n"
        for _ in range(1200)
    )
    path.write_text("".join(lines), encoding="utf-8")
