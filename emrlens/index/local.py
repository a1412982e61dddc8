"""The local engine: one process for each core, once there is enough work for them."""

import gc
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar

from emrlens.exceptions import EmrlensError

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
# A core's own libraries must not start threads for every other core.
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# Every batch needs the same large buffers. glibc would hand them back each time, and fault them in again.
_KEEP_BUFFERS = {
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
WORKER_ENVIRONMENT = _ONE_THREAD | _KEEP_BUFFERS
# What a thread frees then serves the others. Not for Spark, whose JVM has many threads and would inherit it.
_ONE_ARENA = {"MALLOC_ARENA_MAX": "1", "_RJEM_MALLOC_CONF": "narenas:1,muzzy_decay_ms:0"}
_ORPHAN_CHECK_SECONDS = 0.2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


class LocalEngine:
    """loky starts the processes: unlike multiprocessing it neither forks, which hangs polars, nor reruns __main__."""

    def __init__(self, workers: int | None = None) -> None:
        self._asked_for = workers
        self._pool: Executor | None = None
        self.workers = 1  # until it spreads out

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)  # type: ignore[call-arg]  # loky's own option
            self._pool = None
            gc.collect()  # or, after a failure, loky would warn of its own semaphores

    def spread_out(self) -> None:
        """Starts the processes, so that they import their libraries while the tasks are still being planned."""
        if self._pool or self._asked_for == 1:
            return
        import loky

        self.workers = self._asked_for = self._asked_for or loky.cpu_count()
        if self.workers > 1:
            # loky replaces a worker that grew large on some file, which is right and needs no remark.
            warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
            self._pool = loky.ProcessPoolExecutor(
                self.workers,
                initializer=_start,
                initargs=(os.getpid(),),
                env=WORKER_ENVIRONMENT | _ONE_ARENA,
            )
            self._pool.submit(int)

    def submit(self, function: Callable[[_Task], _Result], task: _Task) -> Future[_Result]:
        """Once it has spread out."""
        assert self._pool
        with _explained():
            return self._pool.submit(_call_pickled, pickle.dumps((function, task)))

    @staticmethod
    def first_done(running: Collection[Future[_Result]]) -> Future[_Result]:
        """It raises if that one failed."""
        done = next(as_completed(running))
        with _explained():
            done.result()
        return done


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise EmrlensError(
            "a worker process was killed, perhaps for lack of memory. What was finished is stored;"
            " run the command again, with fewer --workers if need be."
        ) from None


def _call_pickled(call: bytes) -> Any:
    """loky's own pickler, which runs Python for every object, takes several times as long over a task."""
    function, task = pickle.loads(call)
    return function(task)


def end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_ORPHAN_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    end_with(parent)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    for module in ("emrlens.index.mapper", "emrlens.store.sink"):
        import_module(module)
    gc.freeze()
