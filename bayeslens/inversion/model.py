"""Models: a diagram, together with the functor that gives it numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayeslens import diagrams, inversion, seam
from bayeslens.diagrams.convert import as_wiring
from bayeslens.diagrams.layers import scan
from bayeslens.diagrams.signature import show_type
from bayeslens.diagrams.wiring import Node, Wiring, fresh
from bayeslens.errors import DiagramError, InvalidEvidence, TypeMismatch, listing
from bayeslens.files import FilePath
from bayeslens.functors import finstoch
from bayeslens.functors.functor import Functor
from bayeslens.functors.protocols import MarkovCategory
from bayeslens.inversion.evidence import Evidence, check_evidence
from bayeslens.inversion.inference import cut
from bayeslens.inversion.observations import as_sheet, observe
from bayeslens.inversion.posterior import JeffreyPosterior, Posterior
from bayeslens.inversion.reversal import Reversal
from bayeslens.inversion.rows import RowPosteriors, given_rows
from bayeslens.seam import Drawable

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Model(Drawable):
    """A Bayesian network: a diagram and a functor. Every wire is a variable, whether or not it is an output.

    A variable is named after its colour if no other has that colour, or else after its box if that is
    used once, or else by its colour and a number. Models with inputs compose with ``>>`` and ``@``.
    """

    def __init__(self, diagram: Any, functor: Functor, name: str = "") -> None:
        if not isinstance(functor, Functor):
            raise TypeMismatch(
                "A model is a diagram and a functor, such as finstoch.Functor(spaces, tables)."
            )
        diagram, functor = functor.adopt(diagram)
        self.wiring, self.functor, self.name = as_wiring(diagram), functor, name
        if self.wiring.observations:
            raise DiagramError("A model's diagram has no observations. Pass them to .given instead.")
        functor.check(self.wiring)
        self.cache: dict[str, Any] = {}
        """What the fast paths work out once for each model."""
        if not isinstance(diagram, Wiring | Model):
            self.diagram = diagram

    @cached_property
    def diagram(self) -> diagrams.Diagram:
        return diagrams.to_diagram(self.wiring)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """In topological order."""
        return (*self.wiring.inputs, *(variable for node in self.wiring.nodes for variable in node.outputs))

    @cached_property
    def category(self) -> MarkovCategory:
        return self.functor.category.markov("Inference on a model")

    @cached_property
    def spaces(self) -> dict[str, Any]:
        """The space of each variable's wire. In FinStoch, its outcomes."""
        return {variable: self.functor.spaces[self.wiring.colours[variable]] for variable in self.variables}

    @cached_property
    def positions(self) -> dict[str, Mapping[Any, int]]:
        """For each finite variable, the position of each outcome."""
        return {
            variable: wire.positions for variable, wire in self.spaces.items() if hasattr(wire, "positions")
        }

    @cached_property
    def scalars(self) -> frozenset[str]:
        """The variables that are one real number."""
        is_real = self.category.name == "Gauss"
        return frozenset(variable for variable, wire in self.spaces.items() if is_real and wire == 1)

    @cached_property
    def generation(self) -> str:
        """A stem for tags that none of this model's boxes has, so that derived boxes are new."""
        return fresh("#", {box.tag.partition(".")[0] for box in self.functor.kernels})

    def space(self, variable: Any) -> Any:
        return self.spaces[self.wiring.resolve(variable)]

    def parents(self, variable: Any) -> tuple[str, ...]:
        return self.wiring.parents(self.wiring.resolve(variable))

    def kernel(self, variable: Any) -> Any:
        """The kernel of the box that produces a variable."""
        name = self.wiring.resolve(variable)
        if name not in self.wiring.producer:
            raise DiagramError(f"{name!r} is an input, so no box produces it.")
        return self.functor.kernel(self.wiring.nodes[self.wiring.producer[name]].box)

    def given(self, evidence: Mapping[Any, Any] | None = None, /, **observations: Any) -> Posterior:
        """The posterior, given a value, a ``bl.likelihood`` or a ``bl.jeffrey`` for some variables."""
        checked = check_evidence(self, merged(evidence, observations))
        return (JeffreyPosterior if checked.jeffrey else Posterior)(self, checked)

    def given_rows(
        self,
        table: Any,
        variables: Sequence[Any] | None = None,
        *,
        columns: Sequence[Any] | None = None,
        ignore: Collection[Any] = (),
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> RowPosteriors:
        """The marginals of ``variables``, by default all that are unobserved, for each row of evidence.

        ``table`` is a pandas or Polars frame, a mapping of columns, a list of mappings, a matrix with
        ``columns``, or the path of a CSV file. Empty cells are unobserved. The rows run on all cores,
        or on ``executor``.
        """
        observations = observe(as_sheet(table, self.variables, columns), self.spaces, ignore)
        return given_rows(self, observations, variables, executor, progress)

    def sample(self, count: int, seed: Any = None) -> dict[str, Any]:
        """Samples from the model: an array for each variable."""
        return self.given().sample(count, seed)

    def fit(self, data: Any, prior: Any = 1, **options: Any) -> Model:
        """The same diagram with numbers fitted to data: see :func:`bayeslens.fit`."""
        return inversion.fitting.fit(self, data, prior, **options)

    def inverse(self, *variables: Any) -> Model:
        """The Bayesian inverse as an open network, from these variables to all the others.

        It is worked out once, for all their values, and can be much wider than the model.
        """
        names = tuple(dict.fromkeys(self.wiring.resolve(variable) for variable in variables))
        if self.wiring.inputs:
            raise DiagramError(f"An inverse needs a prior, but {listing(self.wiring.inputs)} are inputs.")
        network = Reversal(self, Evidence({}, {}, {}), last=names).network(everything=True)
        whole = self.derive(network.values())
        rest = [node for node in whole.wiring.nodes if node.outputs[0] not in names]
        others = [variable for variable in self.variables if variable not in names]
        return _Inverse(Wiring.of(rest, dict(zip(names, self.wiring.type_of(names))), others), whole)

    def do(self, interventions: Mapping[Any, Any] | None = None, /, **values: Any) -> Model:
        """The model with some mechanisms replaced: by a value, a state, a kernel or a ``bl.mechanism``."""
        return inversion.surgery.Intervened(self, merged(interventions, values))

    def twin(self, interventions: Mapping[Any, Any] | None = None, /, **values: Any) -> Model:
        """The actual world beside the one with these interventions, in which ``Y`` is called ``Y*``."""
        return inversion.surgery.twin(self, merged(interventions, values))

    def counterfactual(self, *, given: Mapping[Any, Any], do: Mapping[Any, Any]) -> Posterior:
        """What would have been under the interventions ``do``, where ``given`` is what actually was."""
        return inversion.surgery.counterfactual(self, merged(given, {}), merged(do, {}))

    def d_separated(self, first: Any, second: Any, given: Any = ()) -> bool:
        """Whether the diagram alone makes these variables independent, given those."""
        return diagrams.d_separated(self.wiring, first, second, given)

    def open_path(self, first: Any, second: Any, given: Any = ()) -> Any:
        """An open path that shows the variables not to be d-separated, or None if they are."""
        return diagrams.open_path(self.wiring, first, second, given)

    def cut(self, *variables: Any) -> tuple[Any, Any]:
        """The kernels before and after a cut through these wires, for ``bl.backward`` and ``bl.forward``."""
        before, after = cut(self.wiring, *variables)
        return self.functor(before), self.functor(after)

    def derive(self, boxes: Iterable[tuple[Node, Any]]) -> Model:
        """A closed model on some of the same wires, from nodes and their kernels."""
        kernels = dict(boxes)
        functor = type(self.functor)(
            self.functor.spaces, {node.box: kernel for node, kernel in kernels.items()}
        )
        return Model(Wiring.of(kernels), functor, self.name)

    def write(self, path: FilePath, **options: Any) -> None:
        """Save the model, in the format that the extension names."""
        seam.formats().write(self, path, **options)

    def __rshift__(self, other: Model) -> Model:
        if isinstance(other, Model) and self.wiring.cod != other.wiring.dom:
            raise DiagramError(
                f"Cannot compose: the first network gives {show_type(self.wiring.cod)}, but the second takes "
                f"{show_type(other.wiring.dom)}. Choose the first one's wires with .with_outputs(...)."
            )
        return self._beside(other, self.wiring.dom, 0) if isinstance(other, Model) else NotImplemented

    def __matmul__(self, other: Model) -> Model:
        if not isinstance(other, Model):
            return NotImplemented
        return self._beside(other, self.wiring.dom + other.wiring.dom, len(self.wiring.cod))

    def to_floats(self) -> Model:
        """The same model in floats, which are faster than fractions on a large network."""
        if not isinstance(self.functor, finstoch.Functor):
            return self
        return Model(self.wiring, self.functor.to_floats(), self.name)

    def with_outputs(self, *variables: Any) -> Model:
        """The same network with other wires as its outputs."""
        outputs = tuple(self.wiring.resolve(variable) for variable in variables)
        return Model(replace(self.wiring, outputs=outputs), self.functor, self.name)

    def _beside(self, other: Model, dom: tuple[str, ...], offset: int) -> Model:
        """Attach another model at an offset. Boxes that clash with ours get a new tag."""
        ours, theirs = self.functor, other.functor
        if ours.category != theirs.category:
            raise TypeMismatch(
                f"Cannot mix {ours.category} with {theirs.category}. Use one category throughout."
            )
        for colour in ours.spaces.keys() & theirs.spaces.keys():
            try:
                ours.category.identity(theirs.space(colour)).accepting(ours.space(colour))
            except TypeMismatch:
                raise TypeMismatch(
                    f"{colour!r} is {ours.spaces[colour]} in one network, but {theirs.spaces[colour]}."
                    " Give it the same space in both."
                ) from None
        boxes = {
            box: box._replace(tag=f"{self.generation}.{box.tag}")
            if ours.kernels.get(box, kernel) != kernel
            else box
            for box, kernel in theirs.kernels.items()
        }
        nodes = tuple(node._replace(box=boxes[node.box]) for node in other.wiring.nodes)
        wiring = scan(dom, [(self.wiring, 0), (replace(other.wiring, nodes=nodes), offset)])
        kernels = {boxes[box]: kernel for box, kernel in theirs.kernels.items()}
        return Model(wiring, ours.updated(theirs.spaces | ours.spaces, kernels))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "diagram"} | {"cache": {}}

    def __repr__(self) -> str:
        name = f" {self.name}" if self.name else ""
        return f"<model{name} in {self.functor.category}: {listing(self.variables)}>"


class _Inverse(Model):
    """An inverse remembers the state on its inputs, so that it refuses values off the support."""

    def __init__(self, wiring: Wiring, whole: Model) -> None:
        super().__init__(wiring, whole.functor, whole.name and f"{whole.name}†")
        self._whole = whole

    def given(self, evidence: Mapping[Any, Any] | None = None, /, **observations: Any) -> Posterior:
        return self._whole.given(evidence, **observations)

    def to_floats(self) -> Model:
        return _Inverse(self.wiring, self._whole.to_floats())

    def given_rows(self, *arguments: Any, **options: Any) -> RowPosteriors:
        return self._whole.given_rows(*arguments, **options)

    def do(self, interventions: Mapping[Any, Any] | None = None, /, **values: Any) -> Model:
        return _Inverse(super().do(interventions, **values).wiring, self._whole.do(interventions, **values))


def merged(mapping: Mapping[Any, Any] | None, keywords: dict[str, Any]) -> Mapping[Any, Any]:
    """Values by variable, given as a mapping, as keywords, or both."""
    if mapping is None:
        return keywords
    if not hasattr(mapping, "items"):
        raise InvalidEvidence(f"Give values by variable, as in x='yes' or {{'x': 'yes'}}, not {mapping!r}.")
    if type(mapping) is not dict:
        mapping = dict(mapping.items())
    if keywords and (twice := keywords.keys() & mapping.keys()):
        raise InvalidEvidence(f"{listing(sorted(twice))} is given twice. Keep one.")
    return {**mapping, **keywords} if keywords else mapping
