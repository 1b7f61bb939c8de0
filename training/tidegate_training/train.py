"""One model: fit the hybrid and the n-grams, distil the screen, calibrate and export."""

import hashlib
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import cast

import numpy as np
from accelerate import Accelerator
from numpy.typing import NDArray
from torch import nn

from tidegate.errors import TidegateError
from tidegate.model.folder import ModelFolder
from tidegate_training.checkpoint import Progress, learning, read, write
from tidegate_training.data.corpus import Corpus, build_corpus, clean_texts, common_words
from tidegate_training.data.dataset import Folders
from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import Parts, join
from tidegate_training.data.targets import training_corpus
from tidegate_training.export.compact import round_as_stored
from tidegate_training.export.finish import finish, stated_card, validation_rows
from tidegate_training.export.folder import Exported, Vocabulary
from tidegate_training.export.record import training_record
from tidegate_training.export.script import compile_networks
from tidegate_training.export.thresholds import unmeasured
from tidegate_training.fit import Fit, FitJob
from tidegate_training.fit_ngrams import fit_ngrams
from tidegate_training.models.classifier import Classifier
from tidegate_training.models.encoders import Transformer
from tidegate_training.models.ngrams import Ngrams
from tidegate_training.models.shrink import shrink
from tidegate_training.models.slim import Slim
from tidegate_training.models.start import Start, fresh, from_served, narrowed, with_new_vocabulary
from tidegate_training.models.tasks import TASKS
from tidegate_training.recipe import Recipe
from tidegate_training.specs import NgramSpec, ShrinkSpec

_SHRINK_WINDOWS = 1200


@dataclass(frozen=True)
class Trainer:
    recipe: Recipe
    folders: Folders
    accelerator: Accelerator
    fit_hybrid: bool = True
    """If not, the hybrid is taken from its checkpoint, however far that got."""

    def train(self, rounds: Sequence[Parts]) -> Exported | None:
        """Every process fits; only the first exports, and the others get None."""
        recipe = self.recipe
        card = stated_card(recipe, self.folders)
        parent = ModelFolder.find(recipe.start_from) if recipe.start_from else None
        texts = join(rounds[-1].train)[0]
        words = list(dict.fromkeys([*(parent.words() if parent else []), *common_words(texts)]))
        cleaned = partial(clean_texts, texts, words)
        start = from_served(parent, recipe) if parent else fresh(recipe, cleaned, self.folders.data)
        if parent and recipe.hybrid.new_vocabulary:
            start = with_new_vocabulary(start, recipe, cleaned)
        vocabulary = Vocabulary(start.tokenizer, words)
        self.folders.work.mkdir(parents=True, exist_ok=True)
        jobs = self._jobs(rounds, validation_rows(rounds[-1], recipe), vocabulary)
        if recipe.hybrid.shrink:
            start, parent = self._shrink(start, jobs[0], recipe.hybrid.shrink), None
        fits = self._fit_all(start, jobs)
        if not self.accelerator.is_main_process:
            return None

        seconds = sum(fit.seconds for each in fits.values() for fit in each)
        if recipe.ngrams and not parent:
            seconds += self._add_ngrams(start, jobs[-1], recipe.ngrams)
        module = compile_networks(start.hybrid, start.screen, TASKS[recipe.task])
        if start.cutoffs is not None:
            module.cutoffs.copy_(start.cutoffs)
        record = training_record(recipe, start.shapes, fits, seconds)
        thresholds = unmeasured(recipe, parent.manifest.thresholds if parent else {})
        exported = Exported(module, vocabulary, thresholds, record, card)
        return finish(exported, rounds[-1], recipe, self.folders.work)

    def _jobs(
        self, rounds: Sequence[Parts], held_out: Sequence[Examples], vocabulary: Vocabulary
    ) -> list[FitJob]:
        recipe, reader = self.recipe, vocabulary.reader(self.recipe)
        validation = build_corpus(held_out, reader)
        specs = filter(None, (recipe.hybrid.fit, recipe.hybrid.second))
        jobs = []
        for seed, (parts, spec) in enumerate(zip(rounds, specs, strict=True), recipe.seed):
            with self.accelerator.main_process_first():
                corpus = training_corpus(parts.train, recipe, reader, self.folders.work, seed)
            jobs.append(FitJob(TASKS[recipe.task], corpus, validation, spec, seed))
        return jobs

    def _shrink(self, start: Start, job: FitJob, spec: ShrinkSpec) -> Start:
        narrow, corpus = narrowed(start, self.recipe, spec), job.corpus
        chance = np.random.default_rng(job.seed)
        rows = chance.choice(
            len(corpus.windows), _SHRINK_WINDOWS, p=corpus.passes / corpus.passes.sum()
        )
        wide, slim = cast(Transformer, start.hybrid.encoder), cast(Slim, narrow.hybrid.encoder)
        windows = [corpus.windows[row] for row in rows]
        round_as_stored(wide.words())
        name = f"shrunk.{_digest(wide, job, spec)}"
        with self.accelerator.main_process_first():
            self._once(name, slim, lambda: shrink(wide.model, slim, windows))
        return narrow

    def _fit_all(self, start: Start, jobs: Sequence[FitJob]) -> dict[str, list[Progress]]:
        recipe, job = self.recipe, jobs[-1]
        first = deepcopy(start.hybrid.state_dict()) if recipe.hybrid.keep else {}
        fits = {"hybrid": [self._fit("hybrid", start.hybrid, each) for each in jobs]}
        if first:
            for name, weights in learning(start.hybrid).items():
                weights.detach().lerp_(first[name], recipe.hybrid.keep)
        if start.screen and recipe.screen:
            # The hybrid's scores from its own training cost nothing more.
            taught = _distilled(job.corpus, fits["hybrid"][-1].scores.numpy())
            screening = replace(job, corpus=taught, spec=recipe.screen.fit)
            fits["screen"] = [self._fit("screen", start.screen, screening)]
        return fits

    def _fit(self, name: str, network: Classifier, job: FitJob) -> Progress:
        checkpoint = self.folders.work / f"{name}.{_digest(network, job, job.spec)}.safetensors"
        fit = Fit(network, job, checkpoint, self.accelerator)
        if self.fit_hybrid or name != "hybrid":
            fit.complete()
        elif not fit.progress.done and job.seed == self.recipe.seed:  # The first round.
            raise TidegateError(f"{self.folders.work} has no checkpoint of this recipe and data")
        network.cpu().eval()
        return fit.progress

    def _add_ngrams(self, start: Start, job: FitJob, spec: NgramSpec) -> float:
        ngrams = Ngrams(start.tokenizer, len(self.recipe.labels), spec)
        name = f"ngrams.{_digest(ngrams, job, spec)}"
        seconds = self._once(name, ngrams, lambda: fit_ngrams(ngrams, job.corpus, job.task, spec))
        for network in filter(None, (start.hybrid, start.screen)):
            network.ngrams = ngrams
        return seconds

    def _once(self, name: str, module: nn.Module, fit: Callable[[], None]) -> float:
        """Set a module by `fit`, or from an earlier run's checkpoint. Returns the fit's seconds."""
        checkpoint = self.folders.work / f"{name}.safetensors"
        if not checkpoint.exists():
            began = time.monotonic()
            fit()
            write(checkpoint, module.state_dict(), {"seconds": time.monotonic() - began})
        state, facts = read(checkpoint)
        module.load_state_dict(state)
        return float(facts["seconds"])


def _digest(network: nn.Module, job: FitJob, spec: object) -> str:
    """Of all that shapes a fit, so that a changed run never resumes an old one."""
    digest = hashlib.sha256(repr((network, job.task, spec, job.seed)).encode())
    for corpus in (job.corpus, job.validation):
        for part in (np.fromiter(chain(*corpus.windows), np.int32), corpus.targets, corpus.passes):
            digest.update(part.tobytes())
    for name, value in network.state_dict().items():
        digest.update(f"{name} {value.shape} {value.flatten()[-4:].tolist()}".encode())
    return digest.hexdigest()[:12]


def _distilled(corpus: Corpus, scores: NDArray[np.float32]) -> Corpus:
    """Half the label and half the hybrid's score, or whichever is known."""
    both = (corpus.targets + scores) / 2
    targets = np.where(np.isnan(both), np.fmax(corpus.targets, scores), both)
    return replace(corpus, targets=targets, passes=np.maximum(corpus.passes, 1))
