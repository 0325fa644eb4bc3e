"""Random histories of several bundles in one namespace. HISTORY_STEPS and HISTORY_SEED make them longer, or others.

The seed fixes the steps, but not the moment at which a kill meets Helm, so a failure may need a few runs to show again.
"""

import os
import random
import time
from collections import Counter

import pytest

from tests.support.controller import HELM_3, HELM_4
from tests.support.histories import STEPS, WHILE_THE_CONTROLLER_IS_DOWN, Life
from tests.support.waiting import eventually

LENGTH, SEED = int(os.environ.get("HISTORY_STEPS", "120")), int(os.environ.get("HISTORY_SEED", "1"))
BUNDLES, ROUNDS_BETWEEN_CRASHES = 6, 4


class History:
    """In each round every bundle takes one step, and all are checked once they have settled."""

    def __init__(self, api, new_bundle, controller):
        self.api, self.new_bundle, self.controller = api, new_bundle, controller
        self.rng = random.Random(SEED)
        self.namespace, self.elsewhere = new_bundle().namespace, new_bundle().namespace
        self.living, self.ended = [], []
        self.log, self.counts = [], Counter()
        self.steps = 0
        self._decks = {}

    def play_round(self, *, crash):
        # These take their step during the outage, and the others take theirs just before it.
        late = self.rng.sample(self.living, len(self.living) // 2) if crash else []
        for life in self.living:
            if life not in late:
                self._take(life, self._draw(STEPS))
        while len(self.living) < BUNDLES:
            bundle = self.new_bundle(namespace=self.namespace, make_namespace=False)
            self.living.append(Life(bundle, self.rng, self.elsewhere, self.living))
            self._take(self.living[-1], self.rng.choice([Life.good_spec, Life.good_spec, Life.bad_spec]))
        if crash:
            self._crash(late)
        self._settle_and_check()

    def end(self):
        for life in self.living:
            self._take(life, Life.delete)
        self._settle_and_check()
        for life in self.ended:  # A later bundle may have touched what an earlier one gave it.
            life.check()

    def _crash(self, late):
        # Wait for Helm to begin an action. In some rounds no step calls for one.
        locked = "status in (pending-install,pending-upgrade,pending-rollback,uninstalling)"
        next(self.api.watch("Secret", self.namespace, labelSelector=locked, timeoutSeconds=5), None)
        time.sleep(self.rng.uniform(0, 0.1))  # This chooses how far Helm gets.
        self.controller.kill()
        states = [state for life in self.living for state in life.bundle.revisions().values()]
        self.counts["interrupted actions"] += sum(state.startswith(("pending", "uninstalling")) for state in states)
        helm = self.rng.choice([HELM_4, HELM_3])
        self.log.append(f"The controller is killed, and will start again with Helm {helm}.")
        for life in late:
            self._take(life, self._draw(WHILE_THE_CONTROLLER_IS_DOWN))
        self.controller.start(helm=helm)

    def _draw(self, steps):
        """From a shuffled deck, so that even a short history has every kind of step."""
        deck = self._decks.setdefault(tuple(steps), [])
        if not deck:
            deck += self.rng.sample(steps, len(steps))
        return deck.pop()

    def _take(self, life, step):
        self.steps += 1
        self.counts[step.__name__] += 1
        self.log.append(f"{self.steps}. {life.bundle.name}: {step.__name__}")
        self.log[-1] += f" {step(life) or ''}"

    def _settle_and_check(self):
        for life in self.living:
            self.counts["rollbacks"] += life.must_roll_back
            try:
                eventually(life.settle)
            finally:  # Lost data is the better explanation of a bundle that does not settle.
                life.check()
        self.ended += [life for life in self.living if life.is_deleted]
        self.living[:] = [life for life in self.living if not life.is_deleted]


@pytest.mark.timeout(300 + 2 * LENGTH)
@pytest.mark.slow
def test_no_history_replaces_data_or_touches_what_is_foreign(api, new_bundle, controller):
    history, rounds = History(api, new_bundle, controller), 0
    try:
        while history.steps < LENGTH:
            rounds += 1
            history.play_round(crash=rounds % ROUNDS_BETWEEN_CRASHES == 0)
        history.end()
    except BaseException:
        print(f"HISTORY_SEED={SEED} HISTORY_STEPS={LENGTH}", *history.log, sep="\n")
        raise
    print(f"HISTORY_SEED={SEED}: {history.steps} steps of {len(history.ended)} bundles; {dict(history.counts)}")
    names = {life.bundle.name for life in history.ended}
    assert not [line for line in controller.log() if "exception" in line and line.get("bundledeployment") in names]
