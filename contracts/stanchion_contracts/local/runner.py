"""The agents' part: each task is a real process in a sandbox."""

import asyncio
import signal
from pathlib import Path

from stanchion_contracts.local.checks import watch_health, watch_readiness
from stanchion_contracts.local.groups import Group, Spawner, shell
from stanchion_contracts.local.home import Home
from stanchion_contracts.local.sandbox import CannotLaunch, environment, furnish
from stanchion_contracts.master import Ref, Task, end_task, start_task
from stanchion_contracts.master.driver import Driver
from stanchion_contracts.master.steps import AgentCue, Converted, Signalled, Staged


class RealTasks:
    def __init__(self, home: Home, spawner: Spawner) -> None:
        self._home = home
        self._spawner = spawner
        self._runs: dict[Ref, _Run] = {}

    def follow(self, driver: Driver, cue: AgentCue) -> None:
        match cue:
            case Staged(ref):
                run = self._runs[ref] = _Run(driver, ref, self._home, self._spawner)
                run.job.add_done_callback(lambda _: self._forget(ref, run))
            case Signalled(ref, grace_s) if ref in self._runs:
                self._runs[ref].stop(grace_s)
            case Converted(agent_id, destroyed):
                for volume in destroyed:
                    self._home.erase(agent_id, volume)
                self._home.save(driver.state.agents[agent_id])

    async def close(self) -> None:
        runs = list(self._runs.values())
        for run in runs:
            run.stop(run.task.info.process.kill_grace_s)
        await asyncio.gather(*(run.job for run in runs), return_exceptions=True)

    def _forget(self, ref: Ref, run: "_Run") -> None:
        if self._runs.get(ref) is run:
            del self._runs[ref]
            self._home.retire_sandbox(ref)


class _Run:
    def __init__(self, driver: Driver, ref: Ref, home: Home, spawner: Spawner) -> None:
        self._driver, self._ref, self._home, self._spawner = driver, ref, home, spawner
        self._group: Group | None = None
        self.task: Task = driver.state.agents[ref.agent].tasks[ref]
        self.job = asyncio.create_task(self._run())

    def stop(self, grace_s: float) -> None:
        if self._group:
            self._group.terminate(grace_s)
        else:
            self.job.cancel()

    async def _run(self) -> None:
        try:
            status = await self._execute(self._home.new_sandbox(self._ref))
        except (CannotLaunch, OSError, ValueError) as error:
            self._driver.apply(end_task, self._ref, message=f"Failed to launch: {error}")
            return
        message = f"Command exited with status {status}"
        if status < 0:
            message = f"Command terminated with signal {signal.strsignal(-status)}"
        self._driver.apply(end_task, self._ref, status, message)

    async def _execute(self, sandbox: Path) -> int:
        process = self.task.info.process
        volumes = {
            each.volume.path: self._home.volume(self._ref.agent, each)
            for each in self.task.info.resources
            if each.volume
        }
        argv = process.argv if process.shell is None else shell(process.shell)
        env = environment(process, sandbox)
        with (sandbox / "stdout").open("ab") as stdout, (sandbox / "stderr").open("ab") as stderr:
            await furnish(sandbox, process, volumes)
            if not argv:
                raise CannotLaunch("the task has no command")
            try:
                async with self._spawner.spawn(argv, sandbox, env, stdout, stderr) as self._group:
                    self._driver.apply(start_task, self._ref)
                    return await self._supervise(self._group, sandbox, env)
            finally:
                self._group = None

    async def _supervise(self, group: Group, sandbox: Path, env: dict[str, str]) -> int:
        async def run_check(command: str) -> int:
            async with self._spawner.spawn(shell(command), sandbox, env) as check:
                status = await check.wait()
            return status if status >= 0 else 128 - status

        process = self.task.info.process
        watches = [
            asyncio.create_task(watch(self._driver, self._ref, check, run_check))
            for watch, check in (
                (watch_health, process.health),
                (watch_readiness, process.readiness),
            )
            if check
        ]
        status = await group.wait()
        for each in watches:
            each.cancel()
        await asyncio.gather(*watches, return_exceptions=True)
        return status
