"""How far Helm has come with the objects of a revision, and what the server has refused."""

from provisioner.api.refusal import Refusal
from provisioner.cluster.client import JSON_PATCH
from provisioner.helm.gateway.messages import Answer, Forward, Request

MOST_REFUSALS = 20  # Of further ones, only the path is kept.


class Ledger:
    """An interceptor, for one action. It knows objects by their paths."""

    def __init__(self) -> None:
        self.is_open = False  # Before the revision is admitted, Helm only looks.
        self.reached: set[str] = set()  # They are as the revision has them.
        self.refused: set[str] = set()
        self.refusals: dict[str, Refusal] = {}
        self._written: set[str] = set()

    async def __call__(self, request: Request, forward: Forward) -> Answer:
        if not self.is_open or request.method == "DELETE" or request.content_type == JSON_PATCH:
            return await forward(request)
        if request.method == "GET":
            answer = await forward(request)
            # On the client, Helm reads an object and sends nothing if it is already as it should be.
            if answer.status == 200 and request.path not in self._written:
                self.reached.add(request.path)
            return answer
        path = request.object_path
        self._written.add(path)
        self.reached.discard(path)
        answer = await forward(request)
        if answer.status < 300:
            self.reached.add(path)
            self.refused.discard(path)
            self.refusals.pop(path, None)
        else:
            self.refused.add(path)
            if len(self.refusals) < MOST_REFUSALS:
                self.refusals[path] = Refusal.read(answer.status, answer.body)
        return answer
