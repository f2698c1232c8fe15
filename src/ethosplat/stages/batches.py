"""A chunk's steps in batches, which a job's threads take through a network side by side."""

from collections.abc import Callable, Iterable, Iterator

from ethosplat.masks.rows import Rows
from ethosplat.progress import Progress
from ethosplat.side_by_side import in_order, side_by_side
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter

# Steps. A small batch stays in a CPU's cache, and a large one keeps a GPU busy.
BATCH = {"cpu": 8, "cuda": 64}


def write_batches(
    job: Job,
    writer: ChunkWriter,
    doing: str,
    function: Callable[[Rows, slice], Rows],
    blocks: Iterable[Rows],
) -> None:
    """Write what ``function`` makes of each batch of rows, given its place in the chunk."""
    progress = Progress(f"{doing} {job.recording.name}, chunk {job.chunk}", len(job.steps))
    batches = _split(blocks, BATCH[job.device.type])
    mapped = in_order if job.device.type == "cpu" else map  # A GPU holds one batch at a time.
    with side_by_side(job.threads):
        for rows in mapped(lambda batch: function(*batch), batches):
            writer.append(**rows)
            progress.advance(_length(rows))


def _split(blocks: Iterable[Rows], length: int) -> Iterator[tuple[Rows, slice]]:
    done = 0
    for block in blocks:
        for first in range(0, _length(block), length):
            rows = {name: values[first : first + length] for name, values in block.items()}
            yield rows, slice(done, done := done + _length(rows))


def _length(rows: Rows) -> int:
    return len(next(iter(rows.values())))
