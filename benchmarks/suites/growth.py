"""What ten times the input costs. Start-up is left out, since it would flatter each ratio."""

from harness import expected, show

from suites.deliveries import COUNT, DELIVERY
from suites.many_keys import BY_KEY, KEYS, check_keys
from suites.startup import small_files


def growth(bench):
    wide = [bench.inputs("wide", 100, n, f"wide{n}") for n in (400, 4_000)]
    tenfold(bench, "columns", wide, {}, COUNT, check_regions)

    small = [small_files(bench, 2_000, "small_tenth"), small_files(bench)]
    seconds = tenfold(bench, "files", small, {}, COUNT, check_regions)
    if files := bench.scaled(20_000) - bench.scaled(2_000):
        print(f"| one small file | | | {1000 * seconds / files:.2f} ms |")

    keys = [bench.inputs("keys", 10, 100_000, "keys_tenth"), bench.inputs("keys", 10, 1_000_000)]
    tenfold(bench, "keys", keys, KEYS, BY_KEY, check_keys)

    rows = [bench.inputs("delivery", 10, n, f"rows{n}") for n in (500_000, 5_000_000)]
    tenfold(bench, "rows", rows, DELIVERY, COUNT, check_regions)


def tenfold(bench, what, folders, dataset, job, check):
    """Gives the seconds that the larger input adds."""
    runs = []
    for folder in folders:
        runs.append(bench.second_run(folder, dataset, job))
        check(bench, folder)
    tenth, whole = runs
    show(f"a tenth of the {what}", tenth)
    show(f"all the {what}", whole, f"{whole.seconds / tenth.seconds:.1f} times as long")
    return whole.seconds - tenth.seconds


def check_regions(bench, folder):
    bench.check("region", "rows", expected(folder))
