"""From comments to verdicts: read, score, decide. Every entrance goes through here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from tidegate.assessment import Assessment
from tidegate.chunks import chunks, one_ahead, text_size
from tidegate.comment import Comment
from tidegate.model.engines import Engine
from tidegate.model.folder import WEIGHTS, ModelFolder
from tidegate.model.scorer import Scorer
from tidegate.policy import Policy
from tidegate.policy.rulebook import Rulebook, terms_of
from tidegate.settings import DEFAULT_MODEL, Settings
from tidegate.settings.triton import TritonOptions
from tidegate.text.reader import Reader, Reading
from tidegate.verdict import Verdict, timestamp


class _InForce(NamedTuple):
    """A policy with what depends on it, replaced as one so that no batch sees half a change."""

    policy: Policy
    reader: Reader
    rulebook: Rulebook | None


class Moderator:
    """Scores comments with one model and one policy. Safe to share between threads.

    `model` is a name or a folder, and `policy` a `Policy` or a TOML file. The network runs in this
    process on `device`, unless `triton` gives a server's `HOST:PORT`.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        policy: Policy | str | Path | None = None,
        device: str = "auto",
        triton: str | None = None,
        triton_options: TritonOptions | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.model = ModelFolder.find(model)
        self.labels = self.model.manifest.labels
        self._reader = self.model.reader()
        self.use_policy(policy)
        engine = engine or _open_engine(self.model, device, triton, triton_options)
        self._scorer = Scorer(self.model.manifest, self._reader, engine)
        try:
            self.verify()
        except BaseException:
            self.close()
            raise

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(
            settings.model,
            policy=settings.policy,
            device=settings.device,
            triton=settings.triton,
            triton_options=settings.triton_options,
        )

    @property
    def policy(self) -> Policy:
        """The one in force, completed from the model's thresholds."""
        return self._in_force.policy

    def use_policy(self, policy: Policy | str | Path | None) -> None:
        """Put a policy in force for later comments. A wrong one raises, and changes nothing."""
        policy = self.model.policy(policy)
        reader, rulebook = self._reader, None
        if policy.rules or any(community.rules for community in policy.communities.values()):
            reader = reader.knowing(terms_of(policy))
            rulebook = Rulebook(policy, reader.clean)
        self._in_force = _InForce(policy, reader, rulebook)

    def moderate(self, comments: Iterable[str | Comment]) -> list[Verdict]:
        """A verdict for each comment, in order. A bare text's id is its position, from 0."""
        return list(self.iterate(comments))

    def iterate(self, comments: Iterable[str | Comment]) -> Iterator[Verdict]:
        """`moderate` in flat memory: reads only a few thousand comments ahead of its verdicts."""
        for finish in one_ahead(map(self.submit, _chunked(comments))):
            yield from finish()

    def assess(self, comments: Iterable[str | Comment]) -> list[Assessment]:
        """What the model makes of each comment, and where, with no action decided."""
        readings = (_read(chunk, self._in_force) for chunk in _chunked(comments))
        return [one for finish in one_ahead(map(self._scorer.submit, readings)) for one in finish()]

    def submit(self, comments: Sequence[Comment]) -> Callable[[], list[Verdict]]:
        """Read the comments and start scoring. Calling the result waits for their verdicts."""
        in_force = self._in_force
        readings = _read(comments, in_force)
        finish = self._scorer.submit(readings)
        return lambda: self._decide(comments, readings, finish(), in_force)

    def verify(self) -> None:
        """Raise `OutageError` unless the engine answers the model's probes as the manifest says."""
        self._scorer.verify()

    def close(self) -> None:
        self._scorer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decide(
        self,
        comments: Sequence[Comment],
        readings: Sequence[Reading],
        assessments: Sequence[Assessment],
        in_force: _InForce,
    ) -> list[Verdict]:
        policy, _, rulebook = in_force
        time = timestamp()
        verdicts = []
        for comment, reading, found in zip(comments, readings, assessments, strict=True):
            matched = rulebook.matching(reading.text, comment) if rulebook else []
            own = policy.of(comment.community)
            action, labels = own.decide(found.scores, found.reasons, matched)
            verdicts.append(
                Verdict(
                    id=comment.id,
                    action=action,
                    labels=labels,
                    scores=found.scores,
                    reasons=found.reasons,
                    tier=found.tier,
                    language=found.language,
                    rules=[rule.name for rule in matched],
                    model=self.model.id,
                    policy=policy.id,
                    verdict_id=comment.identity,
                    time=time,
                    origin=comment.origin,
                    fields=comment.fields,
                )
            )
        return verdicts


def _read(comments: Sequence[Comment], in_force: _InForce) -> list[Reading]:
    _, reader, rulebook = in_force
    texts = [comment.text for comment in comments]
    if rulebook and rulebook.hides:
        return reader.read(texts, lambda at, text: rulebook.hide(text, comments[at].community))
    return reader.read(texts)


def _chunked(comments: Iterable[str | Comment]) -> Iterator[list[Comment]]:
    if isinstance(comments, str | bytes) or hasattr(comments, "columns"):
        raise TypeError("give a list or a column of texts, such as moderate([text])")
    numbered = (
        item if isinstance(item, Comment) else Comment(str(position), item)
        for position, item in enumerate(comments)
    )
    return chunks(numbered, text_size)


def _open_engine(
    model: ModelFolder, device: str, triton: str | None, options: TritonOptions | None
) -> Engine:
    if triton:
        from tidegate.model.engines.triton import TritonEngine

        return TritonEngine(triton, model.manifest, options or TritonOptions())
    from tidegate.model.engines.local import LocalEngine

    return LocalEngine(model.file(WEIGHTS), device)
