"""Runs the graph on an existing Dask cluster, and brings each partial home as it is finished."""

import pickle
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, as_completed

from tallyflow.about import __version__
from tallyflow.console import Console
from tallyflow.engines.dask import worker
from tallyflow.engines.dask.graph import Bundle, FileOrder, bundles_of, graph_of
from tallyflow.engines.dask.order import Order
from tallyflow.errors import MachineError, TallyError
from tallyflow.plan.versions import all_code
from tallyflow.scan.outcome import ScannedFile
from tallyflow.store.files import write_whole
from tallyflow.store.partials import PartialStore
from tallyflow.system import machine
from tallyflow.wording import listed

MOST_ROUNDS = 4  # of tasks whose worker died before their parts were fetched


class _SelfClosingClient(Client):  # type: ignore[misc]
    """Closes itself if it cannot connect. Left to the garbage collector, that can stall any thread."""

    def start(self, **options: object) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Yield a client of the scheduler. Dask's own configuration gives its TLS settings and timeouts."""
    try:
        client = _SelfClosingClient(address, name="tallyflow", set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error.__cause__ or "") or error
        raise MachineError(
            f"the Dask scheduler at {address} cannot be reached ({cause}). "
            "Check dask.scheduler, and Dask's TLS settings."
        ) from None
    with client:
        yield client


@contextmanager
def _loss_explained(client: Client) -> Iterator[None]:
    """Name the loss of the client or its scheduler, after which Dask may raise anything."""
    try:
        yield
    except TallyError:
        raise
    except Exception as error:
        # A fault of this machine's disks has a number, and Dask's failure to connect has none.
        gave_up = isinstance(error, OSError) and not error.errno
        if client.status != "running":
            cause = "the Dask client is closed, or its scheduler was lost. Connect anew and run"
        elif gave_up or isinstance(error, CancelledError | ConnectionError | TimeoutError):
            cause = "the Dask scheduler was lost, or its tasks were cancelled. Run"
        else:
            raise
        raise MachineError(f"{cause} again; finished files are kept.") from None


class ClusterScan:
    """Scans files on a Dask cluster, and copies their parts into this machine's stores."""

    def __init__(
        self,
        client: Client,
        order: Order,
        stores: dict[str, PartialStore],
        deliver: Callable[[ScannedFile], None],
        console: Console,
    ) -> None:
        """Prepare to scan. Each file is given to `deliver` once its parts are in `stores`."""
        self.client, self.stores, self.deliver, self.console = client, stores, deliver, console
        self.order, self.name = pickle.dumps(order), secrets.token_hex(8)
        self.refusal, self.task = _guarded_task(self.name)

    def run(self, orders: list[FileOrder]) -> None:
        machine.stay_interruptible()
        bundles = bundles_of(orders, cores=1, tiny=0)
        with _loss_explained(self.client):
            self._require_our_version()
            for attempt in range(MOST_ROUNDS):
                if not (bundles := self._round(f"{self.name}{attempt}", bundles)):
                    break
            else:
                raise MachineError(
                    "Dask's workers keep losing their results. Check their memory and logs."
                )
            self.client.run(worker.forget, self.name, on_error="ignore")

    def _require_our_version(self) -> None:
        answers = self.client.run(self.refusal, on_error="ignore")
        if refusals := sorted(filter(None, answers.values())):
            raise TallyError("\n".join(refusals))
        if not answers:
            self.console.say("The Dask cluster has no worker yet. Waiting for one.")

    def _round(self, name: str, bundles: list[Bundle]) -> list[Bundle]:
        """Run a task for each bundle, and return those that must run again."""
        graph, keys = graph_of(name, self.task, self.order, list(map(pickle.dumps, bundles)))
        futures = self.client.get(graph, keys, sync=False)
        pending, lost = dict(zip(futures, bundles, strict=True)), []
        try:
            for future in as_completed(futures, loop=self.client.loop):
                if not self._bring_home(self._result(future, pending[future])):
                    lost.append(pending[future])
                del pending[future]
                future.release()
        finally:
            if pending:
                with suppress(Exception):  # it must not hide the fault that ended the round
                    self.client.cancel(list(pending))
        return lost

    def _result(self, future: Any, bundle: Bundle) -> worker.TaskResult:
        try:
            result: worker.TaskResult | str = future.result()
        except KilledWorker:
            paths = listed([order.file.path for order in bundle.files])
            raise MachineError(
                f"each Dask worker that read {paths} died. Check their memory and logs."
            ) from None
        if isinstance(result, str):
            raise TallyError(result)
        return result

    def _bring_home(self, delivery: worker.TaskResult) -> bool:
        """Fetch the parts one at a time, and tell whether the worker still had them all."""
        for scanned in delivery.files:
            for key, part in scanned.parts():
                content = delivery.parts.pop((key, part.name), None)
                if content is None:
                    place, holder = delivery.folder / key / part.name, [delivery.worker]
                    answers = self.client.run(
                        Path.read_bytes, place, workers=holder, on_error="ignore"
                    )
                    if (content := answers.get(delivery.worker)) is None:
                        return False
                write_whole(self.stores[key].folder / part.name, content)
            self.deliver(scanned)
        return True


def _guarded_task(name: str) -> tuple[Callable[[Any], str], Callable[[bytes, bytes], object]]:
    """Return a check of a worker's version, and the task behind that check.

    Nested functions travel as code. So the scheduler needs no tallyflow, and a worker can be
    refused before it loads anything of ours.
    """
    version, code = __version__, all_code()

    def refusal(dask_worker: Any) -> str:
        installed = "no tallyflow"
        try:
            from tallyflow.about import __version__ as theirs

            installed = f"tallyflow {theirs}"
            from tallyflow.plan.versions import all_code as their_code

            if their_code() == code:
                return ""
            installed += " with other code or libraries" if theirs == version else ""
        except ImportError:
            pass
        return (
            f"the Dask worker {dask_worker.name} ({dask_worker.address}) has {installed}, and this run "
            f"has {version}. Install the same versions on every worker."
        )

    def task(order: bytes, bundle: bytes) -> object:
        from distributed import get_worker

        if refused := refusal(get_worker()):
            return refused
        from tallyflow.engines.dask.worker import run_task

        return run_task(name, order, bundle)

    return refusal, task
