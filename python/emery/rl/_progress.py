"""Shows how learning goes: a bar on a terminal, and on request lines or a TensorBoard log."""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from emery._messages import is_terminal, progress_bar, tell

if TYPE_CHECKING:
    from emery.rl._agent import Agent


class Progress:
    """Reports the mean return of the latest episodes."""

    def __init__(
        self, agent: Agent, end: int, log_interval: int | None, log_name: str, bar: bool
    ) -> None:
        self._agent, self._end = agent, end
        self._interval = math.inf if log_interval is None else log_interval
        self._episodes = self._logged = len(agent.episode_returns)
        self._bar: Any = None
        self._writer: Any = None
        if agent.tensorboard_log is not None:
            from emery.utils.tensorboard import SummaryWriter

            stem = Path(agent.tensorboard_log, log_name)
            run = next(n for n in itertools.count(1) if not Path(f"{stem}_{n}").exists())
            if agent.num_timesteps and run > 1:
                run -= 1  # A run that goes on continues its curve.
            self._writer = SummaryWriter(f"{stem}_{run}")
        if bar and is_terminal():
            self._bar = progress_bar(
                total=end, initial=agent.num_timesteps, unit="step", leave=False
            )
        self._is_shown = bool(self._bar is not None or self._writer or agent.verbose)

    def update(self) -> None:
        if not self._is_shown:
            return
        agent, steps = self._agent, self._agent.num_timesteps
        if self._bar is not None:
            self._bar.update(min(steps, self._end) - self._bar.n)
        if len(agent.episode_returns) == self._episodes:
            return
        self._episodes = len(agent.episode_returns)
        mean = fmean(agent.episode_returns[-agent.stats_window_size :])
        if self._bar is not None:
            self._bar.set_postfix_str(f"mean return {mean:.4g}", refresh=False)
        if self._episodes - self._logged < self._interval:
            return
        self._logged = self._episodes
        if self._writer is not None:
            self._writer.add_scalar("rollout/ep_rew_mean", mean, steps)
        if agent.verbose:
            if self._bar is not None:
                self._bar.clear()
            tell(f"step {steps}/{self._end}  episodes {self._episodes}  mean return {mean:.4g}")

    def close(self) -> None:
        for output in (self._bar, self._writer):
            if output is not None:
                output.close()
