"""DisCoPy diagrams. This is the only module that knows how ``discopy.markov`` works inside.

Our classes are ``discopy.markov`` diagrams, and mix with plain ones in either order. They differ in
that ``>>`` and ``@`` take constant time, and DisCoPy's layers, whose size is quadratic, are made only
if someone reads ``inside``. They are not DisCoPy factories, for then plain boxes would not compose.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import Any

from discopy import cat, markov, monoidal
from discopy.utils import AxiomError

from bayeslens.diagrams import signature, tracing
from bayeslens.diagrams.layers import Layer, scan, to_layers
from bayeslens.diagrams.signature import Colours, Generator, Role, Signature, show_type
from bayeslens.diagrams.wiring import Wiring
from bayeslens.errors import DiagramError
from bayeslens.seam import Drawable

_MOST_PRINTED = 20
_LEAVES = (Generator, Wiring, monoidal.Box)
_Parts = tuple[tuple[Any, int], ...]
"""Diagrams, generators or wirings, each at an offset, in the order in which they are applied."""


class _StandsForTy(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, markov.Ty) if cls is Ty else super().__instancecheck__(value)


class Ty(markov.Ty, metaclass=_StandsForTy):
    """A type, by the colours of its wires. It is a plain ``discopy.markov.Ty``, only made faster."""

    def __new__(cls, *inside: Any) -> Any:
        if cls is not Ty:
            return super().__new__(cls)
        if not inside or set(map(type, inside)) != {str}:
            return markov.Ty(*inside)
        wires = object.__new__(markov.Ty)
        wires.inside, wires.name = tuple(map(_wire, inside)), " @ ".join(inside) or "Ty()"
        return wires


_wire = lru_cache(4096)(cat.Ob)


class CompositionError(DiagramError, AxiomError):
    """Wires do not meet. Code written for DisCoPy can catch it too."""


@dataclass(frozen=True)
class _Mark:
    """What a generator knows beyond its name and type, kept in the ``data`` of its box."""

    role: Role
    prior: str
    tag: str
    given: str


class Diagram(Drawable, markov.Diagram):
    """A ``discopy.markov.Diagram`` that composes quickly, pickles and draws itself."""

    _parts: _Parts | None = None

    @staticmethod
    def _lazy(dom: Colours, cod: Colours, parts: _Parts) -> Diagram:
        diagram = Diagram.__new__(Diagram)
        diagram._type, diagram._parts, diagram._width = (dom, cod), parts, len(cod)
        return diagram

    @cached_property
    def _type(self) -> tuple[Colours, Colours]:
        if self._parts is None:
            return _colours(self.dom), _colours(self.cod)
        stack, types = [self], []
        while stack:  # only a tensor has parts and no type
            part = stack.pop()
            if isinstance(part, Diagram) and part._parts is not None and "_type" not in vars(part):
                stack += [inner for inner, _ in reversed(part._parts)]
            else:
                types.append(_type_of(part))
        doms, cods = zip(*types)
        return tuple(chain.from_iterable(doms)), tuple(chain.from_iterable(cods))

    @cached_property
    def _width(self) -> int:
        return len(self._type[1])

    @cached_property
    def dom(self) -> Any:
        return Ty(*self._type[0])

    @cached_property
    def cod(self) -> Any:
        return Ty(*self._type[1])

    @cached_property
    def inside(self) -> tuple[Any, ...]:
        cut, layers = self.dom, []
        for box, offset in zip(self.boxes, self.offsets):
            layers.append(monoidal.Layer(cut[:offset], box, cut[offset + len(box.dom) :]))
            cut = layers[-1].cod
        return tuple(layers)

    @property
    def boxes(self) -> list[Any]:
        leaves = _spelt_out(self)
        return [to_box(leaf) if isinstance(leaf, Generator) else leaf for leaf, _ in leaves]

    @property
    def offsets(self) -> list[int]:
        return [offset for _, offset in _spelt_out(self)]

    def __len__(self) -> int:
        return len(self.offsets)

    @cached_property
    def wiring(self) -> Wiring:
        """The wiring graph, on which the algorithms work."""
        return _scan(self)

    @property
    def signature(self) -> Signature:
        return self.wiring.signature

    @classmethod
    def id(cls, dom: Any = None) -> Diagram:
        colours = () if dom is None else _colours(dom)
        return Diagram._lazy(colours, colours, ())

    def then(self, *others: Any) -> Diagram:
        dom, cod = self._type
        for other in others:
            takes, gives = _type_of(other)
            if takes != cod:
                raise CompositionError(
                    f"Cannot compose: the first diagram gives {show_type(cod)}, but the second takes "
                    f"{show_type(takes)}. Add the missing wires with @, Copy, Swap or Discard."
                )
            cod = gives
        return Diagram._lazy(dom, cod, tuple((part, 0) for part in (self, *others)))

    def tensor(self, *others: Any) -> Diagram:
        """The type is left for later: made at each of a long run of ``@``, it would take quadratic time."""
        parts = (self, *others)
        offsets = [0, *accumulate(p._width if isinstance(p, Diagram) else len(_type_of(p)[1]) for p in parts)]
        diagram = Diagram.__new__(Diagram)
        diagram._parts, diagram._width = tuple(zip(parts, offsets)), offsets[-1]
        return diagram

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return part if isinstance(part, Diagram) else Diagram._lazy(*_type_of(part), ((part, 0),))

    def __call__(self, *wires: Any, **options: Any) -> Any:
        if tracing.current.get() is None and "__call__" in vars(markov.Diagram):
            return super().__call__(*wires, **options)  # DisCoPy's own from_callable is tracing
        return call(self, *wires)

    def __repr__(self) -> str:
        if len(self.wiring.nodes) <= _MOST_PRINTED and len(self) <= _MOST_PRINTED:
            return str(self)
        return f"<diagram of {len(self.wiring.nodes)} boxes: {' → '.join(map(show_type, self._type))}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Diagram._lazy, (*self._type, tuple(_generators(self)))


class Box(Diagram, markov.Box):
    """A generator of the signature: ``Box("test", D, T)``. Its numbers live in a functor."""

    def __init__(self, name: str, dom: Any, cod: Any, **params: Any) -> None:
        for side in (dom, cod):
            if not isinstance(side, markov.Ty):
                raise DiagramError(f"The wires of {name!r} must be types, such as Ty('X'), not {side!r}.")
        if params.keys() - {"data"} or not isinstance(name, str):
            markov.Box.__init__(self, name, dom, cod, **params)
        else:  # all that DisCoPy's constructor sets, but for the layer, which takes most of its time
            self.name, self.dom, self.cod, self.data, self.is_dagger = (
                name,
                dom,
                cod,
                params.get("data"),
                False,
            )

    def __eq__(self, other: object) -> bool:
        if isinstance(other, markov.Box):
            return type(other) in (Box, markov.Box) and generator_of(self) == generator_of(other)
        return markov.Diagram.__eq__(self, other)

    @cached_property
    def _hash(self) -> int:
        return hash(markov.Box(self.name, self.dom, self.cod, data=self.data, is_dagger=self.is_dagger))

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"Box({generator_of(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_box, (generator_of(self),)


Id = Diagram.id


def Copy(wires: Any, n: int = 2) -> Diagram:
    """``X → X ⊗ ... ⊗ X``, with ``n`` legs."""
    colours = _colours(wires)
    if len(colours) == 1:
        return Diagram._lazy(colours, colours * n, ((signature.copy(colours[0], n), 0),))
    return _rearrangement(colours, [*range(len(colours))] * n)


def Discard(wires: Any) -> Diagram:
    """``X → I``."""
    return Copy(wires, 0)


def Swap(left: Any, right: Any) -> Diagram:
    """``X ⊗ Y → Y ⊗ X``."""
    colours, split = _colours(left) + _colours(right), len(left)
    if len(colours) == 2 and split == 1:
        return Diagram._lazy(colours, colours[::-1], ((signature.swap(*colours), 0),))
    return _rearrangement(colours, [*range(split, len(colours)), *range(split)])


def _rearrangement(dom: Colours, outputs: list[int]) -> Diagram:
    """Copies, swaps and discards that give these input wires. DisCoPy's own take cubic time."""
    wires = {str(k): colour for k, colour in enumerate(dom)}
    wiring = Wiring.of((), wires, map(str, outputs))
    return Diagram._lazy(dom, wiring.cod, tuple(to_layers(wiring)))


def call(diagram: Any, *wires: Any) -> Any:
    """``diagram(*wires)`` inside ``from_function``. Plain DisCoPy diagrams are not callable."""
    name = repr(diagram.name) if isinstance(diagram, monoidal.Box) else "The diagram"
    return tracing.attach(name, _type_of(diagram)[0], _generators(diagram), wires)


def to_box(box: Generator) -> Any:
    """The DisCoPy box of a generator."""
    dom, cod = Ty(*box.dom), Ty(*box.cod)
    if box.role is Role.SWAP:
        return markov.Swap(dom[:1], dom[1:])
    if box.role in signature.STRUCTURAL:
        return markov.Copy(dom, len(cod))
    plain = box == Generator(box.name, box.dom, box.cod)
    return Box(box.name, dom, cod, data=None if plain else _Mark(box.role, box.prior, box.tag, box.given))


def to_diagram(wiring: Wiring) -> Diagram:
    """The DisCoPy diagram of a wiring graph, in constant time."""
    diagram = Diagram._lazy(wiring.dom, wiring.cod, ((wiring, 0),))
    diagram.wiring = wiring
    return diagram


def wiring_of(diagram: Any) -> Wiring:
    return diagram.wiring if isinstance(diagram, Diagram) else _scan(diagram)


def layers_of(diagram: Any) -> tuple[Colours, list[Layer]]:
    """The domain and the layers of a diagram as it was written."""
    layers = [Layer(_generator(leaf), offset) for leaf, offset in _spelt_out(diagram)]
    return _type_of(diagram)[0], layers


def generator_of(box: Any) -> Generator:
    dom, cod = _type_of(box)
    if isinstance(box, markov.Swap):
        return signature.swap(*dom)
    if isinstance(box, markov.Copy):
        return signature.copy(dom[0], len(cod))
    if isinstance(box, markov.Merge | markov.Trace | markov.Sum | monoidal.Bubble):
        raise DiagramError(
            f"The diagram has a {type(box).__name__}, which a Markov category does not: wires are copied "
            "and discarded, but never joined, added or fed back. For a Bayesian inverse use bl.invert."
        )
    if isinstance(box.data, _Mark):
        return Generator(box.name, dom, cod, **vars(box.data))
    name = f"{box.name}[::-1]" if box.is_dagger else box.name
    return Generator(name, dom, cod, tag="" if box.data is None else repr(box.data))


def _generator(leaf: Any) -> Any:
    return leaf if isinstance(leaf, Generator | Wiring) else generator_of(leaf)


def _colours(wires: Any) -> Colours:
    if not isinstance(wires, monoidal.Ty):
        raise DiagramError(f"Expected a type, such as Ty('X'), or a diagram, but got {wires!r}.")
    return tuple(map(str, wires.inside))


def _type_of(diagram: Any) -> tuple[Colours, Colours]:
    if isinstance(diagram, Diagram):
        return diagram._type
    if not isinstance(diagram, monoidal.Diagram):
        raise DiagramError(f"Expected a diagram, but got a {type(diagram).__name__}. Build one from bl.Box.")
    return _colours(diagram.dom), _colours(diagram.cod)


def _leaves(diagram: Any) -> Iterator[tuple[Any, int]]:
    """The boxes, generators and wirings of a diagram with their offsets, without recursion."""
    stack = [(diagram, 0)]
    while stack:
        part, offset = stack.pop()
        if isinstance(part, _LEAVES):
            yield part, offset
        elif isinstance(part, Diagram) and part._parts is not None:
            stack += [(inner, offset + shift) for inner, shift in reversed(part._parts)]
        else:
            for layer in part.inside:
                at = offset  # a foliated layer alternates types and several boxes
                for left, box in zip(layer[::2], layer[1::2]):
                    yield box, at + len(left)
                    at += len(left) + len(box.cod)


def _spelt_out(diagram: Any) -> Iterator[tuple[Any, int]]:
    for leaf, offset in _leaves(diagram):
        if isinstance(leaf, Wiring):
            yield from ((box, offset + shift) for box, shift in to_layers(leaf))
        else:
            yield leaf, offset


def _generators(diagram: Any) -> Iterator[tuple[Generator | Wiring, int]]:
    return ((_generator(leaf), offset) for leaf, offset in _leaves(diagram))


def _scan(diagram: Any) -> Wiring:
    return scan(_type_of(diagram)[0], _generators(diagram))
