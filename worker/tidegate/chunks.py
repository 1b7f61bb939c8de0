"""Works through an endless iterable in flat memory, without letting the model wait."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from tidegate.comment import Comment

_CHUNK_COMMENTS = 2048
_CHUNK_CHARACTERS = 1_000_000


def chunks[Item](items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Runs of items that are large enough to batch well, and small enough to bound memory."""
    chunk: list[Item] = []
    total = 0
    length = 128  # The first is short, so that the first verdicts come soon.
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == length or total >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, total, length = [], 0, min(4 * length, _CHUNK_COMMENTS)
    if chunk:
        yield chunk


def one_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Each item once the next has been made, so that the model always has a chunk waiting."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > 1:
            yield waiting.popleft()
    yield from waiting


def text_size(item: object) -> int:
    """The length of a comment's text; 0 for anything else."""
    return len(item.text) if isinstance(item, Comment) and isinstance(item.text, str) else 0
