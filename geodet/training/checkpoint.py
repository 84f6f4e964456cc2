"""Everything that a run needs in order to go on after it is killed, stored without pickle."""

import copy
import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from geodet.files import replacing
from geodet.network.detector import Detector


@dataclass
class History:
    """How far a run has come."""

    step: int = 0
    done: float = 0.0
    """The share of the schedule that is behind."""
    seconds: float = 0.0
    best_score: float = -1.0
    losses: list[float] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)


class RunState:
    def __init__(self, network: Detector, optimiser: torch.optim.Optimizer) -> None:
        self.network = network
        self.average = copy.deepcopy(network).eval()
        """A moving average of the weights, which is what gets validated and kept."""
        pairs = zip(self.average.state_dict().values(), network.state_dict().values(), strict=True)
        self.averaged = [(mean, now) for mean, now in pairs if now.is_floating_point()]
        self.best = copy.deepcopy(self.average)
        self.optimiser = optimiser
        self.history = History()
        self._networks = nn.ModuleList([self.network, self.average, self.best])

    def save(self, path: Path, fingerprint: str) -> None:
        tensors = {f"networks/{name}": value for name, value in self._networks.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        notes = {"fingerprint": fingerprint, "history": json.dumps(asdict(self.history))}
        with replacing(path, overwrite=True) as draft:
            draft.write_bytes(save({n: t.cpu().contiguous() for n, t in tensors.items()}, notes))

    def restore(self, path: Path, fingerprint: str) -> bool:
        """Go on from a checkpoint, if there is one of this same run."""
        groups: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(path, "pt") as file:
                if file.metadata()["fingerprint"] != fingerprint:
                    return False
                self.history = History(**json.loads(file.metadata()["history"]))
                for key in file.keys():  # noqa: SIM118  (not a dict)
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key)
        except (FileNotFoundError, SafetensorError):
            return False
        self._networks.load_state_dict(groups.pop("networks"))
        # The fused optimiser needs its moments in the same memory layout as their weights.
        weights = [weight for group in self.optimiser.param_groups for weight in group["params"]]
        state = {
            int(index): {
                name: torch.empty_like(weights[int(index)]).copy_(value) if value.dim() else value
                for name, value in moments.items()
            }
            for index, moments in groups.items()
        }
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})
        return True
