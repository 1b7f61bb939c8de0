"""The connection to Redis, direct or through Sentinel, and what its failures mean."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.connection import parse_url
from redis.exceptions import NoPermissionError
from redis.retry import Retry
from redis.sentinel import Sentinel

from tidegate.errors import OutageError, TidegateError

# A command that is cut off may have run, so it is for the caller to decide whether to repeat it.
_CLIENT: dict[str, Any] = {
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    "retry": Retry(NoBackoff(), 0),
}
_SENTINEL_TIMEOUT_SECONDS = 2
_SILENT_SENTINEL_SECONDS = 30
_REPLICA_WAIT_MS = 3000
_RECOUNT_SECONDS = 1


class RedisOutageError(OutageError):
    """`code` is the first word of Redis's error, or of the client's."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class RedisServer:
    """Safe to share between threads. Nothing connects before the first command."""

    def __init__(self, url: str) -> None:
        self.sentinel: Sentinel | None = None
        try:
            if urlsplit(url).scheme.endswith("+sentinel"):
                self.sentinel, self.service, self.client = _through_sentinel(url)
                self.address = f"Sentinel's {self.service}"
            else:
                self.client = redis.Redis.from_url(url, **_CLIENT)
                place = self.client.get_connection_kwargs()
                self.address = place.get("path") or f"{place.get('host')}:{place.get('port', 6379)}"
            pool = self.client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # Refuses an unknown option now.
        except ValueError, TypeError:
            raise TidegateError(
                "--redis must be a URL such as redis://localhost:6379, "
                "or redis+sentinel://one:26379,two:26379/NAME"
            ) from None
        self._replicas = 0
        self._recount_at = 0.0
        self._ask_again_at: dict[int, float] = {}

    def require_suitable(self) -> None:
        """Raise `TidegateError` if the queue cannot live on this kind of server."""
        mode = self.info("server").get("redis_mode")
        if mode == "cluster":
            raise TidegateError(
                f"Redis at {self.address} is a Redis Cluster, which Tidegate does not support; "
                "use one primary, with replicas and Sentinel for failover"
            )
        if mode == "sentinel":
            raise TidegateError(
                f"{self.address} is a Sentinel; name it as redis+sentinel://{self.address}/NAME"
            )

    def info(self, section: str) -> dict[str, Any]:
        """A section of INFO, or nothing if an access rule forbids it."""
        with self.translating(), suppress(NoPermissionError):
            found: Any = self.client.info(section)
            return dict(found)
        return {}

    def online_replicas(self) -> int:
        replicas = (part for part in self.info("replication").values() if isinstance(part, dict))
        return sum(replica.get("state") == "online" for replica in replicas)

    def run(
        self, script: Script, keys: Sequence[bytes], arguments: Sequence[Any], replicated: bool
    ) -> Any:
        """Run a script. If `replicated`, raise `OutageError` unless a failover would keep it."""
        if replicated and time.monotonic() > self._recount_at:
            self._replicas = self.online_replicas()
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS
        with self.translating():
            if replicated and self._replicas:
                answer = self._run_and_wait(script, keys, arguments)
            else:
                answer = script(keys, arguments)
            if replicated and self.sentinel:
                self._require_primary(self.sentinel)
            return answer

    def _run_and_wait(self, script: Script, keys: Sequence[bytes], arguments: Sequence[Any]) -> Any:
        # WAIT covers only the writes of its own connection, which a pipeline keeps to.
        with self.client.pipeline(transaction=False) as pipeline:
            script(keys, arguments, pipeline)
            pipeline.wait(1, _REPLICA_WAIT_MS)
            answer, acknowledged = pipeline.execute(raise_on_error=False)
        if isinstance(answer, Exception):
            raise answer
        if not acknowledged:
            raise redis.TimeoutError("no replica has acknowledged the write")
        return answer

    def _require_primary(self, sentinels: Sentinel) -> None:
        """A primary whose replica was promoted takes writes until it is demoted, and loses them.

        Every Sentinel is asked, since only the one that leads a failover knows of it at first.
        """
        used = self.client.connection_pool.master_address  # type: ignore[attr-defined]
        for sentinel in list(sentinels.sentinels):
            if time.monotonic() < self._ask_again_at.get(id(sentinel), 0):
                continue
            try:
                state: Any = sentinel.sentinel_master(self.service)
            except redis.RedisError:
                self._ask_again_at[id(sentinel)] = time.monotonic() + _SILENT_SENTINEL_SECONDS
                continue
            if "failover_in_progress" in state["flags"] or (state["ip"], state["port"]) != used:
                raise redis.ConnectionError("Sentinel is moving to another primary")

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turns the client's errors into `OutageError`, and reconnects for the next command."""
        try:
            yield
        except redis.RedisError as error:
            # A demoted primary keeps its connections open; only a new one can reach its successor.
            self.client.connection_pool.disconnect(inuse_connections=False)
            self._recount_at = 0
            # Redis repeats an unknown command's arguments, which may be a password or a comment.
            reason = str(error).partition(", with args")[0][:200]
            if "near '#'" in reason:
                raise TidegateError(
                    f"Redis at {self.address} is too old; it must be 7.0 or later"
                ) from None
            message = f"cannot use Redis at {self.address}: {reason}"
            raise RedisOutageError(message, reason.partition(" ")[0]) from None


def _through_sentinel(url: str) -> tuple[Sentinel, str, redis.Redis]:
    """For `redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT,.../NAME[/DB][?OPTION=VALUE]`."""
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(place.hostname for place in places):
        raise ValueError("no host or no name")
    scheme = parts.scheme.removesuffix("+sentinel")
    options = _CLIENT | parse_url(f"{scheme}://{credentials}{at}primary/{database}?{parts.query}")
    del options["host"]
    options["ssl"] = options.pop("connection_class", None) is not None
    own = {name: value for name, value in options.items() if name.startswith(("ssl", "retry"))}
    own |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    own |= dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _SENTINEL_TIMEOUT_SECONDS)
    addresses = [(place.hostname or "", place.port or 26379) for place in places]
    sentinel = Sentinel(addresses, sentinel_kwargs=own)
    return sentinel, service, sentinel.master_for(service, **options)
