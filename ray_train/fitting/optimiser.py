"""The recipes' update rules, over state that is plain tensors and so easy to checkpoint.

These call torch's fused functions, because its optimiser classes take over a second to import.
"""

from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam

from ray_train.cluster.worker import Worker
from ray_train.model import LogBilinear
from ray_train.settings import DEFAULT_DIM, Schedule

WARM_UP_SHARE = 0.07
RELATIVE_RATES = {"vectors": 1.0, "biases": 2.5, "heads": 0.25}
BETAS = 0.9, 0.85  # Gradients shrink fast over few steps, so the usual 0.999 would stall.
PAPER_BETAS = 0.9, 0.999
RATE_POWER = 0.4
ANCHOR_PAIRS = 60
# The anchor's share under select, where the vectors must do all the fitting, and for the paper's
# words, where the loss is held to that of the paper's recipe.
LOOSE_ANCHOR = 0.25
ALL_ROWS = slice(None)


class Optimiser:
    def __init__(self, model: LogBilinear, schedule: Schedule, worker: Worker) -> None:
        self.schedule = schedule
        self.parameters = {n: p.detach() for n, p in model.named_parameters() if p.requires_grad}
        self.state = {
            f"{name}/{moment}": worker.zeros(*parameter.shape)
            for name, parameter in self.parameters.items()
            for moment in ("mean", "square")
        }

    def _adam(
        self,
        name: str,
        rows: slice,
        gradient: Tensor,
        updates_so_far: int,
        rate: float,
        betas: tuple[float, float],
    ) -> None:
        means, squares = self.state[f"{name}/mean"], self.state[f"{name}/square"]
        adam(
            [self.parameters[name][rows]], [gradient], [means[rows]], [squares[rows]], [],
            [gradient.new_full((), updates_so_far)], fused=True, amsgrad=False, maximize=False,
            lr=rate, beta1=betas[0], beta2=betas[1], eps=1e-8, weight_decay=0,
        )  # fmt: skip


class AnchoredAdam(Optimiser):
    """Adam with a warm-up and linear decay, on the loss plus each vector's squared distance from
    its start. That distance weighs as much as ANCHOR_PAIRS pairs, so rare words barely move."""

    def __init__(
        self,
        model: LogBilinear,
        schedule: Schedule,
        worker: Worker,
        pairs: int,
        is_loose: bool = False,
    ) -> None:
        super().__init__(model, schedule, worker)
        anchor = worker.zeros(*model.vectors.shape)
        self.state["vectors/anchor"] = anchor.copy_(model.vectors.detach())
        self.penalty = 2 * ANCHOR_PAIRS * (LOOSE_ANCHOR if is_loose else 1) / pairs
        # Adam moves each number about as far, so longer vectors need a lower rate to move alike.
        is_long = model.heads.requires_grad and model.vectors.shape[1] > DEFAULT_DIM
        scale = (DEFAULT_DIM / model.vectors.shape[1]) ** 0.5 if is_long else 1
        self.rates = {
            name: rate * (1 if name == "biases" else scale) for name, rate in RELATIVE_RATES.items()
        }

    def update(
        self, name: str, gradient: Tensor, step: int, rows: slice = ALL_ROWS, period: int = 1
    ) -> None:
        """`rows` are updated once in `period` steps."""
        steps, rate = self.schedule
        rate *= min((step + 1) / (WARM_UP_SHARE * steps), 1) * (1 - step / steps)
        if name == "vectors":
            gradient.add_(self.parameters[name][rows], alpha=self.penalty)
            gradient.sub_(self.state["vectors/anchor"][rows], alpha=self.penalty)
        # Fewer updates are larger, and each forgets as much as the steps between them would have.
        rate *= period**RATE_POWER
        betas = BETAS[0] ** period, BETAS[1] ** period
        self._adam(name, rows, gradient, step // period, rate * self.rates[name], betas)


class AdamThenAdagrad(Optimiser):
    """The paper's: half of the steps each, at a constant rate."""

    def update(self, name: str, gradient: Tensor, step: int) -> None:
        switch, rate = self.schedule.steps // 2, self.schedule.learning_rate
        if step < switch:
            self._adam(name, ALL_ROWS, gradient, step, rate, PAPER_BETAS)
            return
        squares = self.state[f"{name}/square"]
        if step == switch:
            squares.zero_()
        adagrad(
            [self.parameters[name]], [gradient], [squares], [gradient.new_full((), step)],
            fused=gradient.is_cpu, maximize=False, lr=rate, lr_decay=0, eps=1e-10, weight_decay=0,
        )  # fmt: skip
