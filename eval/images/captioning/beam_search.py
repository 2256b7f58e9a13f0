"""Beam search for many images at once."""

from collections.abc import Callable

import torch
from torch import Tensor

END = 0
BEAMS = 3
MOST_STEPS = 20

# From the previous outputs and states: the log probability of each output, and the next states.
Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def beam_search(step: Step, starts: Tensor, beams: int = BEAMS, steps: int = MOST_STEPS) -> Tensor:
    """For each start, a row of outputs padded with END: the beam that is likeliest per output."""
    count, device = len(starts), starts.device
    first_rows = torch.arange(count, device=device)[:, None] * beams
    states = starts.repeat_interleave(beams, dim=0)
    written = torch.full((count * beams, 1), END, device=device)
    totals = torch.full((count, beams), -torch.inf, device=device)
    totals[:, 0] = 0  # Otherwise all the beams would be the same.
    for position in range(steps):
        is_open = (written[:, -1] != END) | (position == 0)
        if not is_open.any():
            break
        log_probabilities, states[is_open] = step(written[is_open, -1], states[is_open])
        if position == 0:
            log_probabilities[:, END] = -torch.inf
        # A finished beam has one continuation, END, which costs nothing.
        kept = min(beams, log_probabilities.shape[1])
        gains = torch.full((count * beams, kept), -torch.inf, device=device)
        gains[:, 0] = 0
        outputs = torch.full_like(gains, END, dtype=torch.long)
        gains[is_open], outputs[is_open] = log_probabilities.topk(kept)
        totals, chosen = (totals.view(-1, 1) + gains).view(count, -1).topk(beams)
        rows = (first_rows + chosen // kept).flatten()
        latest = outputs.view(count, -1).gather(1, chosen).view(-1, 1)
        written, states = torch.cat([written[rows], latest], dim=1), states[rows]
    lengths = (written != END).sum(dim=1).view(count, beams) + 1
    best = written[first_rows[:, 0] + (totals / lengths).argmax(dim=1), 1:]
    return torch.nn.functional.pad(best, (0, steps - best.shape[1]), value=END)
