"""One worker's model and optimiser, and the data-parallel step that it takes with the others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import distributed

from ...schemas.students import Student
from ..models.hf.loading import load_tokenizer
from .dataset import TokenizedDataset
from .loss_mask import TokenSequence
from .micro_batches import micro_batches
from .model import compute_dtype, load_base, make_trainable, peak_learning_rate
from .packing import enable_packing, token_losses
from .stop_token import choose_stop_token

_MAX_GRADIENT_NORM = 1.0

Item = TypeVar("Item")


class Trainer:
    """Takes AdamW steps on batches of a dataset, accumulating gradients over micro-batches.

    Where torch has a process group, all of its members must make the same calls.
    """

    def __init__(
        self, student: Student, dataset: TokenizedDataset, seed: int, device: torch.device
    ) -> None:
        self.dataset = dataset
        self._device = device
        self._tokens_per_pass = student.tokens_per_pass
        is_distributed = distributed.is_initialized()
        self.rank = distributed.get_rank() if is_distributed else 0
        self.workers = distributed.get_world_size() if is_distributed else 1

        torch.manual_seed(seed % 2**63)
        base = load_base(student, device)
        self._base = base
        """The model without PEFT's wrapper. LoRA's layers are added to it in place."""
        self._plain_attention = base.config._attn_implementation
        self.tokenizer = load_tokenizer(
            student.weights, student.revision, student.trust_remote_code
        )
        self._stop = choose_stop_token(base, self.tokenizer)
        self.model = make_trainable(base, student, self._stop)
        self._dtype = compute_dtype(student, device)
        with self._autocast():
            self.packed = enable_packing(self.model, dataset.longest_sequence)
        self.peak_learning_rate = peak_learning_rate(student, self.model)

        self._weights = {
            name: weight for name, weight in self.model.named_parameters() if weight.requires_grad
        }
        weights = list(self._weights.values())
        self.gradient = _attach_flat_gradient(weights, device)
        self._optimiser = _create_optimiser(weights, student.weight_decay)
        self._best: dict[str, torch.Tensor] = {}
        """A copy of the best step's weights, in main memory. Only the worker of rank 0 has it."""

    def step(self, losses: Iterable[torch.Tensor], learning_rate: float) -> float:
        """Take one optimiser step on the sum of all workers' `losses`, and return that sum.

        A lazy iterable keeps the activations of only one micro-batch in memory.
        """
        worker_loss = 0.0
        self.gradient.zero_()
        for loss in losses:
            loss.backward()
            worker_loss += loss.item()
        if self.workers > 1:
            distributed.all_reduce(self.gradient)
        self.gradient *= (_MAX_GRADIENT_NORM / self.gradient.norm()).clamp(max=1)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._optimiser.step()
        return self.sum_over_workers(worker_loss)

    @torch.no_grad()
    def held_out_loss(self) -> float:
        """Return the mean loss over the held-out samples' tokens."""
        losses = self.sample_losses(self.dataset.held_out_samples())
        return self.sum_over_workers(sum(loss.item() for loss in losses))

    def sample_losses(self, samples: list[int]) -> Iterator[torch.Tensor]:
        """Yield the part of the samples' mean loss that each of this worker's passes adds."""
        loss_tokens = self.dataset.count_loss_tokens(samples)
        sequences = [sequence for sample in samples for sequence in self.dataset.sequences(sample)]
        for indices in self.micro_batches([[sequence] for sequence in sequences]):
            yield self.token_losses([sequences[index] for index in indices]).sum() / loss_tokens

    def micro_batches(self, examples: Sequence[Sequence[TokenSequence]]) -> list[list[int]]:
        """Return this worker's forward passes, as lists of indices into `examples`."""
        return micro_batches(
            examples,
            rank=self.rank,
            workers=self.workers,
            max_tokens=self._tokens_per_pass,
            packed=self.packed,
        )

    def token_losses(self, sequences: Sequence[TokenSequence]) -> torch.Tensor:
        """Run one forward pass, and return the loss of each token that carries loss."""
        with self._autocast():
            return token_losses(self.model, sequences, self._stop, packed=self.packed)

    def sum_over_workers(self, value: float) -> float:
        """All-reduce one number."""
        total = torch.tensor([value], dtype=torch.float64, device=self._device)
        if self.workers > 1:
            distributed.all_reduce(total)
        return total.item()

    def gather_from_workers(self, items: list[Item]) -> list[Item]:
        """Join all workers' lists, in the order of their ranks."""
        if self.workers == 1:
            return items
        gathered: list[Any] = [None] * self.workers
        distributed.all_gather_object(gathered, items)
        return [item for worker_items in gathered for item in worker_items]

    @contextmanager
    def for_decoding(self) -> Iterator[Any]:
        """Lend the model as if it were loaded to decode. The borrower may replace its attention."""
        training_attention = self._base.config._attn_implementation
        self._base.set_attn_implementation(self._plain_attention)
        self.model.eval()
        # Only LoRA's float32 weights over a bfloat16 base need casting.
        is_mixed = self._base.dtype == torch.bfloat16
        try:
            with torch.no_grad(), self._autocast() if is_mixed else nullcontext():
                yield self._base
        finally:
            self._base.set_attn_implementation(training_attention)
            self.model.train()

    def reset_optimiser(self) -> None:
        """Forget AdamW's moments, which belong to another loss."""
        self._optimiser.state.clear()

    def keep_as_best(self) -> None:
        """Copy the weights as they are now, for `restore_best`."""
        if self.rank == 0:
            for name, weight in self._weights.items():
                self._best[name] = weight.detach().to("cpu", copy=True)

    @torch.no_grad()
    def restore_best(self) -> None:
        """Give every worker the weights that were last kept."""
        for name, weight in self._weights.items():
            if self.rank == 0:
                weight.copy_(self._best.pop(name))
            if self.workers > 1:
                distributed.broadcast(weight.detach(), src=0)

    def state(self) -> dict[str, torch.Tensor]:
        """Return a checkpoint's tensors: `weight/NAME`, `best/NAME`, and AdamW's `exp_avg/NAME`."""
        state = {f"weight/{name}": weight.detach() for name, weight in self._weights.items()}
        state |= {f"best/{name}": weight for name, weight in self._best.items()}
        for name, weight in self._weights.items():
            for kind, tensor in self._optimiser.state[weight].items():
                state[f"{kind}/{name}"] = tensor
        return state

    @torch.no_grad()
    def load_state(self, state: dict[str, torch.Tensor]) -> None:
        """Restore the weights and the optimiser from what `state` returned."""
        for key, tensor in state.items():
            kind, _, name = key.partition("/")
            weight = self._weights.get(name)
            if weight is None:
                continue  # It is no weight, or is of a layer that reads images and never changed.
            if kind == "weight":
                weight.copy_(tensor)
            elif kind == "best":
                if self.rank == 0:
                    self._best[name] = tensor.clone()
            else:
                self._optimiser.state[weight][kind] = tensor.to(self._device, copy=True)

    def _autocast(self) -> AbstractContextManager[Any]:
        is_bfloat16 = self._dtype == torch.bfloat16
        return torch.autocast(self._device.type, dtype=torch.bfloat16, enabled=is_bfloat16)


def _attach_flat_gradient(weights: list[torch.Tensor], device: torch.device) -> torch.Tensor:
    """Make every weight's gradient a view of one buffer, so that one all-reduce sums them all."""
    sizes = [weight.numel() for weight in weights]
    gradient = torch.zeros(sum(sizes), device=device)
    for weight, view in zip(weights, gradient.split(sizes), strict=True):
        weight.grad = view.view_as(weight)
    return gradient


def _create_optimiser(weights: list[torch.Tensor], weight_decay: float) -> torch.optim.AdamW:
    """Biases and normalisation weights get no weight decay."""
    matrices = [weight for weight in weights if weight.ndim > 1]
    vectors = [weight for weight in weights if weight.ndim <= 1]
    return torch.optim.AdamW(
        [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
        weight_decay=weight_decay,
        fused=True,
    )
