"""A Triton server over gRPC. Nothing here imports torch."""

import ssl
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import structlog
from tritonclient import grpc
from tritonclient.utils import InferenceServerException

from tidegate.errors import OutageError, ScoringError, TidegateError
from tidegate.model.engines import Scored
from tidegate.model.manifest import Manifest, Probe
from tidegate.settings.triton import TritonOptions
from tidegate.text.windows import Batch

log = structlog.get_logger()

_CHANNEL = [
    ("grpc.max_send_message_length", 2**28),
    ("grpc.max_receive_message_length", 2**28),
    # gRPC's own back-off grows to two minutes, which would prolong every outage.
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.keepalive_time_ms", 300_000),
    # Behind a headless service, use every replica.
    ("grpc.lb_policy_name", "round_robin"),
]
_MISFITS = {"INVALID_ARGUMENT", "UNIMPLEMENTED", "UNAUTHENTICATED", "PERMISSION_DENIED"}
# In natural logarithms: half precision stays well inside it, other weights do not.
_PROBE_TOLERANCE = 0.15
_TRIES = 6
_DETAIL_CHARACTERS = 300
_WARNING_SECONDS = 60


class _ReplicaError(OutageError):
    """One replica's fault, which the next may not share."""


class _MisfitError(TidegateError):
    """A replica's configuration does not fit this worker."""


class TritonEngine:
    """Each request goes to the next replica, so one that fails at once is simply tried again."""

    def __init__(self, address: str, manifest: Manifest, options: TritonOptions) -> None:
        if "://" in address or "@" in address:
            raise TidegateError("give Triton's address as HOST:PORT, with its gRPC port")
        self._where = f"{manifest.name}/{manifest.version} on Triton at {address}"
        self._manifest = manifest
        self._probes = manifest.probes
        self._warned_at = -float("inf")
        self._timeout = options.timeout_seconds
        token = options.token and options.token.get_secret_value()
        self._headers = {"authorization": f"Bearer {token}"} if token else None
        self._client = grpc.InferenceServerClient(
            address,
            ssl=options.tls or bool(options.ca_file or options.certificate_file),
            root_certificates=options.ca_file or ssl.get_default_verify_paths().cafile,
            private_key=options.key_file,
            certificate_chain=options.certificate_file,
            channel_args=_CHANNEL,
        )
        self._pool = ThreadPoolExecutor(options.in_flight, "tidegate-triton")

    def submit(self, batch: Batch) -> Future[Scored]:
        return self._pool.submit(self._score, batch)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _score(self, batch: Batch) -> Scored:
        fault: TidegateError | None = None
        for _ in range(_TRIES):
            try:
                scored = self._request(batch)
            except (ScoringError, _ReplicaError) as error:
                fault = error
                continue
            except _MisfitError as error:
                fault = fault or error  # It is fatal only if no replica says anything else.
                continue
            if fault and time.monotonic() - self._warned_at > _WARNING_SECONDS:
                self._warned_at = time.monotonic()
                log.warning("a Triton replica may be broken; a retry worked", error=str(fault))
            return scored
        assert fault
        raise fault

    def _request(self, batch: Batch) -> Scored:
        # A server can restart with other weights between two requests, with no error to show for
        # it. So probes ride along with every one.
        probes, rows = self._probes, len(batch.rows)
        try:
            answer = self._client.infer(
                self._manifest.name,
                _inputs(batch, probes),
                model_version=str(self._manifest.version),
                client_timeout=self._timeout,
                headers=self._headers,
            )
        except InferenceServerException as error:
            raise self._explain(error) from None
        scores, tiers = answer.as_numpy("scores__0"), answer.as_numpy("tier__1")
        expected = [probe.scores for probe in probes]
        if (
            scores is None
            or tiers is None
            or scores.shape != (rows + len(probes), len(self._manifest.labels))
            or not np.allclose(scores[rows:], expected, rtol=_PROBE_TOLERANCE, atol=1e-7)
        ):
            raise _ReplicaError(f"{self._where} has other weights than this worker's copy")
        self._probes = _shortest_of_each_tier(probes, tiers[rows:].ravel().tolist())
        return Scored(scores[:rows], tiers[:rows].ravel())

    def _explain(self, error: InferenceServerException) -> TidegateError:
        status = str(error.status()).removeprefix("StatusCode.")
        detail = _summary(str(error.message()))
        if status == "INTERNAL":
            return ScoringError(f"{self._where} raised: {detail}")
        if status in _MISFITS:
            return _MisfitError(f"{self._where} refused the request: {detail}")
        kind = _ReplicaError if status in ("NOT_FOUND", "UNAVAILABLE") else OutageError
        return kind(f"cannot reach {self._where}: {detail}")


def _summary(message: str) -> str:
    """The first and the last line. A traceback's last line is its cause."""
    lines = [line.strip()[:_DETAIL_CHARACTERS] for line in message.strip().splitlines()]
    return " ... ".join(lines[:1] + lines[1:][-1:])


def _shortest_of_each_tier(probes: list[Probe], tiers: list[int]) -> list[Probe]:
    """A probe that the screen answers says nothing of the hybrid's weights, and the reverse."""
    longest_first = sorted(zip(tiers, probes, strict=True), key=lambda pair: -len(pair[1].tokens))
    return list(dict(longest_first).values())


def _inputs(batch: Batch, probes: list[Probe]) -> list[grpc.InferInput]:
    """The batch's rows and then the probes, with more padding if a probe needs it."""
    rows, length = batch.input_ids.shape
    longest = max(len(probe.tokens) for probe in probes)
    padding = ((0, len(probes)), (0, max(0, longest - length)))
    input_ids, mask = np.pad(batch.input_ids, padding), np.pad(batch.attention_mask, padding)
    for row, probe in enumerate(probes, rows):
        input_ids[row, : len(probe.tokens)] = probe.tokens
        mask[row, : len(probe.tokens)] = 1
    return [
        grpc.InferInput(name, list(tensor.shape), "INT32").set_data_from_numpy(tensor)
        for name, tensor in (("input_ids", input_ids), ("attention_mask", mask))
    ]
