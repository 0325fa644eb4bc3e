import random
from itertools import pairwise

from provisioner.api.order import WAITING, Graph, Node


def test_removal_in_any_graph_ends_and_takes_dependents_first_except_within_a_cycle():
    for seed in range(300):
        rng = random.Random(seed)
        names = [f"n{each}" for each in range(rng.randrange(1, 10))]
        edges = {name: tuple(each for each in names if rng.random() < 0.2) for name in names}
        reaches = {(a, b) for a in names for b in edges[a]}
        for via in names:
            reaches |= {(a, b) for a in names for b in names if {(a, via), (via, b)} <= reaches}
        graph = Graph(Node(*each) for each in edges.items())
        for name in names:
            cycle = graph.cycle(name)
            assert bool(cycle) == ((name, name) in reaches)
            assert all(b in edges[a] for a, b in pairwise(cycle)) and cycle[:1] == cycle[-1:]
        while graph.nodes:
            name = rng.choice([each for each in graph.nodes if not graph.blockers(each)])
            assert all((name, each) in reaches for each in graph.nodes if name in edges[each]), seed
            graph.remove(name)


def test_a_long_chain_is_explained_by_its_bottom():
    graph = Graph(
        [Node("n0", message="it is on fire"), *(Node(f"n{n}", (f"n{n - 1}",), reason=WAITING) for n in range(1, 2000))]
    )
    assert (
        graph.explain("n1999", graph.nodes["n1999"]) == "Waiting for n0 (through n1999, 1997 more, n1): it is on fire"
    )
