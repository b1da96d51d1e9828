"""Eight writers, a compactor and a reader on one target that does not exist yet."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from subject import Batch, Failure, Rows, Subject

WRITERS = 8


def race(subject: Subject, rng: random.Random, count: int) -> None:
    batches = {f"b{n}": Batch.random(rng, f"b{n}", n) for n in range(count)}
    # Half have no id, so nothing but the lock and the transaction protects them.
    commands = [subject.load(batch, with_id=rng.random() < 0.5) for batch in batches.values()]
    done, seen = threading.Event(), set[Rows]()

    def read() -> None:
        while not done.wait(0.01):
            seen.add(subject.rows())

    def compact() -> None:
        while not done.wait(0.1):
            subject.finish(subject.start(["compact", "p.yaml"]))

    with ThreadPoolExecutor(2) as others, ThreadPoolExecutor(WRITERS) as writers:
        bystanders = [others.submit(read), others.submit(compact)]
        try:
            list(writers.map(lambda command: subject.finish(subject.start(command)), commands))
        finally:
            done.set()
        for bystander in bystanders:
            bystander.result()

    order = subject.loads_in_order()
    if sorted(order) != sorted(batches):
        raise Failure(f"{subject}: the history has {len(order)} loads, not each of the {count} once")
    seen.discard(())
    for name in order:
        subject.model.apply(batches[name])
        seen.discard(subject.model.rows())
    subject.expect(subject.model.rows(), when="after the race, in the order of the history")
    if seen:
        raise Failure(f"{subject}: readers saw {len(seen)} states that no commit left")
    subject.tally.batches += count
