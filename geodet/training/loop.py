"""The optimisation loop."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch

from geodet.network.detector import Detector
from geodet.network.layers import set_norm_epsilon
from geodet.network.losses import assign, cross_entropy_smooth_l1, quality_focal_iou
from geodet.network.matcher import Matcher, match_band, match_best, match_rotated
from geodet.parallel import map_ahead
from geodet.training.checkpoint import History, RunState
from geodet.training.presets import Preset
from geodet.training.sampling import Batch, Sampler

log = logging.getLogger(__name__)

_VALIDATE_AT = (0.1, 0.3, 0.5, 0.7, 0.85, 1.0)
_MOST_TIME_VALIDATING = 0.08
_CHECKPOINT_SECONDS = 20
_WARM_UP = 0.03
_STORED_EPSILON, _TRAINING_EPSILON = 1e-5, 1e-3
"""Of batch norms. A depthwise channel that is nearly always silent has next to no variance. The
usual epsilon lets it be amplified 300 times where it does fire, which covers ground with boxes."""


@dataclass(frozen=True)
class Budget:
    """A run ends after `steps`, or in time for `deadline`, whichever is set and comes first."""

    steps: int | None
    deadline: float | None = None
    """On the clock of `time.monotonic`."""
    validations_after: float = 0
    """Time to leave before the deadline for the caller, in lengths of one validation."""


@dataclass
class Trainer:
    sampler: Sampler
    preset: Preset
    device: str
    validate: Callable[[Detector], dict[str, float]]
    """Returns at least `map50` and `map`."""
    checkpoint: Path
    fingerprint: str
    """Tells this run's checkpoint from that of a run with other data or settings."""
    progress: Callable[[History], object]

    def fit(self, network: Detector, budget: Budget) -> tuple[Detector, History]:
        """Train, and return the weights that validated best."""
        network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        network.backbone.freeze(self.preset.trainable_stages)
        set_norm_epsilon(network, _TRAINING_EPSILON)
        state = RunState(network, self._optimiser(network))
        if state.restore(self.checkpoint, self.fingerprint):
            log.info("Resuming at step %d.", state.history.step)
        history = state.history
        # Time spent before a kill counts, so that a resumed run keeps its schedule.
        started, saved = time.monotonic() - history.seconds, time.monotonic()
        deadline = budget.deadline - history.seconds if budget.deadline else math.inf
        validation_s = validating_s = 0.0

        with ThreadPoolExecutor(1) as pool:
            batches = map_ahead(pool, self.sampler.batch, count(history.step), ahead=3)
            while history.done < 1:
                before = history.done
                history.losses.append(self._step(state, next(batches).to(self.device)))
                history.step += 1
                history.seconds = time.monotonic() - started
                end = deadline - (1 + budget.validations_after) * validation_s
                by_time = history.seconds / max(end - started, 1e-9)
                history.done = min(
                    max(before, by_time, history.step / (budget.steps or math.inf)), 1
                )

                due = any(before < point <= history.done for point in _VALIDATE_AT)
                spare = (
                    deadline == math.inf or validating_s <= _MOST_TIME_VALIDATING * history.seconds
                )
                if due and (spare or history.done == 1):
                    validation_s = self._validate(state)
                    validating_s += validation_s
                if due or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    state.save(self.checkpoint, self.fingerprint)
                    saved = time.monotonic()
                self.progress(history)
        set_norm_epsilon(state.best, _STORED_EPSILON)
        return state.best, history

    def _optimiser(self, network: Detector) -> torch.optim.Optimizer:
        """AdamW, which with no decay is Adam. Biases and norms are never decayed."""
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for w in trained if w.dim() > 1]},
            {"params": [w for w in trained if w.dim() <= 1], "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, weight_decay=self.preset.weight_decay, fused=True)

    def _step(self, state: RunState, batch: Batch) -> float:
        step, done = state.history.step, state.history.done
        rate = min(max(done / _WARM_UP, (step + 1) / 200), 1)
        if self.preset.cosine:
            rate *= 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
        for group in state.optimiser.param_groups:
            group["lr"] = self.preset.learning_rate * rate

        with torch.autocast(self.device, torch.bfloat16, enabled=has_bfloat16(self.device)):
            predictions = state.network(batch.images)
        architecture = state.network.architecture
        matcher: Matcher = match_band if self.preset.iou_band else match_best
        if architecture.rotated:
            matcher = match_rotated
        targets = assign(predictions.anchors, batch.labels, batch.valid, matcher)
        loss_function = cross_entropy_smooth_l1 if architecture.softmax else quality_focal_iou
        loss = loss_function(predictions, targets)
        state.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(state.network.parameters(), 10, foreach=self.device != "mps")
        state.optimiser.step()

        # The average looks back over about the last twentieth of the run so far.
        blend = max(20 / (step + 20), 0.002)
        with torch.no_grad():
            for mean, now in state.averaged:
                mean.lerp_(now, blend)
        return loss.item()

    def _validate(self, state: RunState) -> float:
        """Keep the weights if they are the best so far. Returns the seconds that it took."""
        started, history = time.monotonic(), state.history
        scores = self.validate(state.average)
        history.validations.append({"step": history.step, **scores})
        if (merit := scores["map50"] + scores["map"]) >= history.best_score:
            history.best_score = merit
            state.best.load_state_dict(state.average.state_dict())
        return time.monotonic() - started


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has it; emulated, it is slower than float32."""
    if device == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
