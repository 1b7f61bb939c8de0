"""The review queue in Redis: idempotent, most severe first, leased, capped, and expiring.

`store/lua` holds the logic. Every method blocks on Redis and may raise `OutageError`, after which
the change may or may not have been made. All but `report` are safe to repeat.
"""

import json
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from tidegate.comment import identity_prefix
from tidegate.errors import TidegateError
from tidegate.mapping import Deletion
from tidegate.review.decision import AUTHOR_PREFIX, stand_in_verdict
from tidegate.review.item import Item, delete_request, digest
from tidegate.review.stats import Stats
from tidegate.review.store.script import Script
from tidegate.review.store.server import RedisServer
from tidegate.review.views import Content, Found, Lease, Version
from tidegate.settings import Settings
from tidegate.settings.review import AlertOptions, ReviewOptions

Admission = Literal["waiting", "shed", "decided", "erased", "unfounded"]
Members = Collection[str] | bool
"""Which near copies go with a held item: all that were shown, none, or these verdict ids."""

_MOST_PER_CALL = 200
_CHARACTERS_PER_CALL = 256 * 1024
_MOST_MEMBERS = 99
_MOST_VERSIONS = 20


class StaleLeaseError(TidegateError):
    def __init__(self) -> None:
        super().__init__("this lease has ended, or its item is closed; claim again")


class NoUndoError(TidegateError):
    def __init__(self) -> None:
        super().__init__("only a decision of your own can be undone, and while its text is kept")


class ReviewQueue:
    def __init__(
        self,
        url: str,
        options: ReviewOptions | None = None,
        alerts: AlertOptions | None = None,
        raises_alerts: bool = False,
    ) -> None:
        self.server = RedisServer(url)
        self.client = self.server.client
        self.options = options or ReviewOptions()
        self.script = Script(self.server, self.options, alerts or AlertOptions(), raises_alerts)

    @classmethod
    def connect(cls, settings: Settings) -> ReviewQueue:
        """The queue that the settings name, once its server has answered."""
        if not settings.redis:
            raise TidegateError("give the review queue's server: --redis URL or TIDEGATE_REDIS")
        url = settings.redis.get_secret_value()
        queue = cls(url, settings.review, settings.alerts, settings.mapping.raises_alerts)
        queue.server.require_suitable()
        queue.stats()
        return queue

    def add(self, items: Sequence[Item]) -> int:
        """Queue the items that are not open, decided or erased, and say how many those were."""
        return sum(self.add_requests(part) for part in requests_by_call(items))

    def add_requests(self, requests: list[dict[str, Any]]) -> int:
        return int(self.script.call("add", items=requests))

    def report(self, item: Item, reason: str) -> Admission:
        return self._admit("report", item, reason=reason)

    def appeal(self, item: Item, statement: str) -> Admission:
        return self._admit("appeal", item, statement=statement)

    def _admit(self, command: str, item: Item, **words: str) -> Admission:
        admission: Admission = self.script.call(
            command, item=item.to_request(), is_dated=item.comment.time is not None, **words
        )
        return admission

    def withdraw(self, deletions: Sequence[Deletion]) -> int:
        """Erase every version that stood before its delete. Says how many texts went."""
        return self.in_pages("withdraw", "deletes", list(map(delete_request, deletions)))

    def forget(self, comment_ids: Sequence[str], *, announce: bool = True) -> int:
        """Erase these comments, and refuse any later version. Says how many texts went."""
        comments = [{"prefix": identity_prefix(name)} for name in comment_ids]
        if announce:
            for name, comment in zip(comment_ids, comments, strict=True):
                comment["stand_in"] = stand_in_verdict(name, comment["prefix"])
        return self.in_pages("forget", "comments", comments)

    def forget_author(self, author: str) -> int:
        """Erase their counts and all that they have written by now. Says how many texts went."""
        stand_in = stand_in_verdict(AUTHOR_PREFIX + digest(author), digest(author))
        return int(self.script.call("forget_author", author=digest(author), stand_in=stand_in))

    def claim(self, reviewer: str, wanted: str | None = None) -> Lease | None:
        """The `wanted` item if it is free, else the one they hold, else their most urgent."""
        found = self.script.call("claim", reviewer=reviewer, token=_token(), wanted=wanted)
        return Lease.read(found) if found else None

    def members(self, lease: Lease, reviewer: str) -> list[Content]:
        """Free near copies of a held item. Only those last returned can be decided with it."""
        held = _held(lease.verdict.verdict_id, lease.token, reviewer, False)
        found = self.script.call("members", **held, most=_MOST_MEMBERS)
        return [Content.read(member) for member in found]

    def held(self, verdict_id: str, token: str, reviewer: str, members: Members) -> list[Content]:
        """What a decision would be about: the held item, and then its chosen near copies."""
        if not (found := self.script.call("held", **_held(verdict_id, token, reviewer, members))):
            raise StaleLeaseError
        return [Content.read(one) for one in found]

    def skip(self, verdict_id: str, token: str, reviewer: str, members: Members = False) -> None:
        if not self.script.call("skip", **_held(verdict_id, token, reviewer, members)):
            raise StaleLeaseError

    def passed_over(self, reviewer: str) -> tuple[int, int]:
        """How many waiting items they have skipped, and how many appeal their own decisions."""
        counts = self.script.call("passed_over", reviewer=reviewer)
        return counts["skipped"], counts["barred"]

    def unskip(self, reviewer: str) -> None:
        while self.script.call("unskip", reviewer=reviewer):
            pass

    def decide(
        self,
        verdict_id: str,
        token: str,
        reviewer: str,
        labels: Mapping[str, bool],
        *,
        upheld: bool = False,
        note: str | None = None,
        members: Members = False,
        passages: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Upheld if it is said to be, or any label is true. Returns outbox entries to send."""
        judgement = {"reviewer": reviewer, "labels": labels, "note": note or None}
        entries: list[str] = self.script.call(
            "decide",
            **_held(verdict_id, token, reviewer, members),
            outcome="upheld" if upheld or any(labels.values()) else "dismissed",
            judgement=json.dumps(judgement, ensure_ascii=False),
            passages=passages or {},
        )
        if not entries:
            raise StaleLeaseError
        return entries

    def undo(self, verdict_id: str, reviewer: str) -> list[str]:
        """Reopen their decision, for them to claim next. Returns outbox entries to send."""
        entries: list[str] = self.script.call(
            "undo", **_held(verdict_id, _token(), reviewer, False)
        )
        if not entries:
            raise NoUndoError
        return entries

    def describe(self, reviewer: str, verdict_id: str | None = None) -> Version | None:
        """An item that waits or was decided; by default, the one that the reviewer last decided."""
        found = self.script.call("describe", reviewer=reviewer, item=verdict_id)
        return Version.read(found) if found and found.keys() & {"details", "ruling"} else None

    def find(self, comment_id: str) -> Found:
        found = self.script.call("find", prefix=identity_prefix(comment_id), most=_MOST_VERSIONS)
        return Found([Version.read(one) for one in found["versions"]], found.get("erased") or None)

    def sweep(self) -> None:
        """End what has expired."""
        while self.script.call("sweep"):
            pass

    def stats(self) -> Stats:
        """The depth and the totals. It changes nothing."""
        depth = self.script.call("depth")
        pairs = list(depth.pop("counts"))
        return Stats.of(depth, dict(zip(pairs[::2], map(int, pairs[1::2]), strict=True)))

    def in_pages(self, command: str, name: str, rows: Sequence[Any]) -> int:
        """Run a command on a few rows at a time, and add up its answers."""
        pages = (rows[at : at + _MOST_PER_CALL] for at in range(0, len(rows), _MOST_PER_CALL))
        return sum(self.script.call(command, **{name: page}) for page in pages)


def requests_by_call(items: Sequence[Item]) -> Iterator[list[dict[str, Any]]]:
    """Lists for `add_requests`, small enough that the queue can shed before Redis is full."""
    requests: list[dict[str, Any]] = []
    size = 0
    for item in items:
        requests.append(item.to_request())
        size += len(item.text) + len(requests[-1].get("verdict", ""))
        if len(requests) == _MOST_PER_CALL or size >= _CHARACTERS_PER_CALL:
            yield requests
            requests, size = [], 0
    if requests:
        yield requests


def _held(verdict_id: str, token: str, reviewer: str, members: Members) -> dict[str, Any]:
    chosen = {"group": members} if isinstance(members, bool) else {"members": list(members)}
    return {"item": verdict_id, "token": token, "reviewer": reviewer, **chosen}


def _token() -> str:
    return secrets.token_hex(12)
