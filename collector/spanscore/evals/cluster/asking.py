"""Calls to models go from the workers to the command, which has the keys, caps and cache.

They pass through Dask's queues: one for a run's questions, and one for each process's answers.
"""

import asyncio
import pickle
import threading
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from distributed import Client, Queue

from spanscore.evals.cluster.connection import Cluster
from spanscore.evals.judge import Ask
from spanscore.evals.loops import start_on
from spanscore.evals.packs import Pack
from spanscore.llm.calls import Purpose, Reply, Request


def relay(client: Client, name: str, line: Connection) -> None:
    """On a worker, for as long as the process at the other end of the line lives."""
    questions, answers = Queue(name, client), Queue(client=client)

    def pass_back() -> None:
        with suppress(OSError):
            while answer := answers.get():
                line.send_bytes(answer)

    passing = threading.Thread(target=pass_back, name="answers", daemon=True)
    passing.start()
    with line:
        with suppress(EOFError, OSError):
            while True:
                questions.put([answers.name, line.recv_bytes()])
        with suppress(OSError):
            answers.put(None)
            passing.join()
    questions.close()
    answers.close()


async def serve(cluster: Cluster, name: str, pack: Pack, ask: Ask) -> None:
    """In the command, until it is cancelled."""
    client = await cluster.client()
    queues = {name: await Queue(name, client)}
    # A worker knows a model by its name alone. The address and the key are those of this pack.
    models = {(stage.name, model.name): model for stage in pack.stages for model in stage.models}

    async def ask_own(request: Request, purpose: Purpose) -> Reply:
        return await ask(replace(request, model=models[purpose.stage, request.model.name]), purpose)

    async def answer(answers: Queue, question: bytes) -> None:
        number, request, purpose = pickle.loads(question)
        reply = start_on("scorers", ask_own(request, purpose))  # where the models' client lives
        try:
            result: object = await asyncio.wrap_future(reply)
        except Exception as error:
            result = error
        await answers.put(pickle.dumps((number, result)))

    try:
        async with asyncio.TaskGroup() as calls:
            while True:
                asker, question = await queues[name].get()
                if asker not in queues:
                    queues[asker] = await Queue(asker, client)
                calls.create_task(answer(queues[asker], question))
    finally:
        for queue in queues.values():
            queue.close()
