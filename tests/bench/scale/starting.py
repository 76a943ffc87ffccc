import resource
import time

from tests.bench.load import cpu_seconds
from tests.bench.scale.tools import many, megabytes

OTHER_KEYS = ("OPENAI_API_KEY", "XAI_API_KEY", "TURNKEEP_LOCAL_BASE_URL")


def _command_seconds(stack, *arguments):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    stack.cli(*arguments, own_process=True)
    return round(spent() - before, 2)


async def starting(system, load):
    """CPU seconds until a new worker has run a turn, and its memory after 200 more."""
    stack, commands = system.stack, (["keys", "list"], ["migrate"], ["--help"])
    figures = {" ".join(command): _command_seconds(stack, *command) for command in commands}
    for providers, unset in (("all", ()), ("anthropic", OTHER_KEYS)):
        stack.kill("worker")
        began = time.monotonic()
        stack.start("worker", **dict.fromkeys(unset, ""))
        system.pids["worker"] = stack.processes["worker"].pid
        await load.one({"deltas": 20})
        first = {"seconds": time.monotonic() - began, "cpu_seconds": cpu_seconds(system.pids)["worker"]}
        await many(200, lambda _: load.one({"deltas": 20}), at_once=4)
        figures[providers] = {name: round(value, 2) for name, value in first.items()}
        figures[providers]["megabytes"] = round(megabytes(system, "worker"))
    return figures
