import copy
import pickle

import networkx as nx
import pytest
from discopy import cat, markov
from hypothesis import given

import bayeslens as bl
from bayeslens.diagrams import as_wiring, call
from tests.random_models import random_model, seeds

X, Y = bl.Ty("X"), bl.Ty("Y")
p, f, g = bl.Box("p", bl.Ty(), X), bl.Box("f", X, Y), bl.Box("g", X @ Y, X)


def shape(wiring):
    """The wiring with its variables numbered in order."""
    number = {v: k for k, v in enumerate([*wiring.inputs, *(v for n in wiring.nodes for v in n.outputs)])}
    nodes = [(node.box, [number[v] for v in node.inputs]) for node in wiring.nodes]
    return wiring.dom, nodes, [number[v] for v in wiring.outputs]


@given(seeds)
def test_a_wiring_survives_the_trip_through_plain_discopy(rng):
    wiring = random_model(rng, boxes=4, inputs=2).wiring
    ours = bl.diagrams.to_diagram(wiring)
    plain = markov.Diagram(ours.inside, ours.dom, ours.cod)  # DisCoPy checks that the layers meet
    assert shape(as_wiring(plain)) == shape(wiring)
    assert (ours.boxes, ours.offsets) == (plain.boxes, plain.offsets) and ours == plain


def test_our_boxes_and_plain_ones_mix_in_either_order():
    plain_f = markov.Box("f", X, Y)
    assert plain_f == f == plain_f and hash(plain_f) == hash(f)
    ours = p >> bl.Copy(X) >> X @ f >> g
    for diagram in (
        p >> markov.Copy(X) >> X @ plain_f >> g,
        markov.Box("p", bl.Ty(), X) >> bl.Copy(X) >> X @ f >> g,
    ):
        assert isinstance(diagram, markov.Diagram) and diagram == ours
        assert as_wiring(diagram) == ours.wiring
    assert as_wiring(ours[:2]).cod == ("X", "X")


def test_a_foliated_diagram_is_scanned_rightly():
    q, h = markov.Box("q", bl.Ty(), X @ X), markov.Box("h", X, Y @ Y)
    diagram = q @ q >> h @ X @ h @ markov.Box("k", X, bl.Ty())
    assert as_wiring(diagram.foliation()).cod == as_wiring(diagram).cod == ("Y", "Y", "X", "Y", "Y")
    assert [len(as_wiring(diagram.foliation()).ancestry([v])) for v in as_wiring(diagram).outputs[:1]] == [2]


def test_function_style_gives_the_same_diagram():
    @bl.from_function()
    def traced():
        x = p()
        return g(x, call(markov.Box("f", X, Y), x))

    assert traced.wiring == (p >> bl.Copy(X) >> X @ f >> g).wiring
    with pytest.raises(bl.DiagramError, match="'f' takes X, but is given Y"):
        bl.from_function(Y)(f)
    assert as_wiring(markov.Diagram.from_callable(X, Y)(lambda x: f(x))) == f.wiring


def test_diagrams_pickle_and_copy():
    diagram = p >> bl.Copy(X, 3) >> bl.Discard(X) @ X @ f >> bl.Swap(X, Y)
    assert pickle.loads(pickle.dumps(diagram)) == copy.deepcopy(diagram) == diagram
    assert pickle.loads(pickle.dumps(f)) == f


def test_variables_are_named_after_their_colour_or_box():
    diagram = p >> bl.Copy(X) >> X @ f >> g
    assert diagram.wiring.variables == ("p", "Y", "g")
    assert diagram.wiring.resolve(f) == diagram.wiring.resolve(Y) == "Y"
    assert diagram.signature["f"].cod == ("Y",) and diagram.signature.colours == ("X", "Y")
    with pytest.raises(bl.UnknownVariable, match="'p', 'g'"):
        diagram.wiring.resolve(X)


def test_a_networkx_graph_becomes_an_open_or_closed_diagram():
    graph = nx.DiGraph([("b", "c"), ("a", "c"), ("a", "b")])
    wiring = bl.from_networkx(graph, inputs=["a"]).wiring
    assert (wiring.inputs, wiring.outputs, wiring.parents("c")) == (("a",), ("c",), ("b", "a"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: f >> f, "gives Y, but the second takes X"),
        (lambda: as_wiring(markov.Copy(X).dagger()), "Merge"),
        (lambda: as_wiring(markov.Box("h", X @ X, X @ X).trace()), "Trace"),
        (lambda: bl.from_networkx(nx.DiGraph([(0, 1), (1, 2), (2, 1), (2, 3)])), "cycle: '1' → '2' → '1'"),
        (lambda: bl.from_networkx(nx.Graph([(0, 1)])), "undirected"),
        (lambda: bl.Box("h", "X", Y), "must be types"),
        (lambda: f(1), "from_function"),
    ],
)
def test_an_ill_formed_diagram_is_refused_by_name(build, message):
    with pytest.raises(bl.DiagramError, match=message):
        build()


def test_a_long_run_of_tensors_needs_no_recursion():
    diagram = bl.Id()
    for _ in range(10_000):
        diagram = diagram @ (p >> f)
    assert diagram.wiring.cod == ("Y",) * 10_000 and diagram.offsets[-2:] == [9999, 9999]


@pytest.mark.parametrize("colours", [(), ("X",), ("",), ("X", "Y", "X"), (cat.Ob("X"), "Y")])
def test_our_types_are_discopys_own(colours):
    ours, theirs = bl.Ty(*colours), markov.Ty(*colours)
    assert type(ours) is markov.Ty and vars(ours) == vars(theirs) and hash(ours) == hash(theirs)
    assert isinstance(theirs, bl.Ty) and not isinstance("X", bl.Ty)
