"""What a constraint of SHACL Core asks, in a few words, for a shape that has no message."""

from collections.abc import Callable, Mapping

from aiobr_graph.rdf.terms import SH, SH_NAMESPACE, Description, Term, members, value_of
from aiobr_graph.rdf.validation.violations import shown

_Name = Callable[[Term], str]
_LONGEST = 160
_ASKS = {
    "class": "be an instance of {}",
    "datatype": "be a valid {}",
    "nodeKind": "be {}",
    "minCount": "have at least {} value(s)",
    "maxCount": "have at most {} value(s)",
    "minExclusive": "be above {}",
    "minInclusive": "be at least {}",
    "maxExclusive": "be below {}",
    "maxInclusive": "be at most {}",
    "minLength": "have at least {} character(s)",
    "maxLength": "have at most {} character(s)",
    "pattern": "match {}",
    "languageIn": "be in the language {}",
    "uniqueLang": "have one value a language",
    "equals": "have the same values as {}",
    "disjoint": "share no value with {}",
    "lessThan": "be below {}",
    "lessThanOrEquals": "be at most {}",
    "hasValue": "have the value {}",
    "in": "be one of {}",
    "closed": "be absent, as the shape is closed",
    "not": "not {}",
    "node": "{}",
    "property": "{}",
    "and": "{}",
    "or": "{}",
    "xone": "do just one of these: {}",
    "qualifiedMinCount": "have at least {} value(s) that would {shape}",
    "qualifiedMaxCount": "have at most {} value(s) that would {shape}",
}
_JOINED_BY = {"and": " and ", "or": ", or ", "xone": "; ", "in": ", ", "languageIn": " or "}
_OF_SHAPES = ("not", "node", "property", "and", "or", "xone")
_KINDS = {"IRI": "an IRI", "Literal": "a literal", "BlankNode": "a blank node"}
_PATHS = {
    SH.inversePath: "^{}",
    SH.zeroOrMorePath: "{}*",
    SH.oneOrMorePath: "{}+",
    SH.zeroOrOnePath: "{}?",
}


class Wording:
    """`nodes` are the shapes, and `name` says how the reader knows an IRI."""

    def __init__(self, nodes: Mapping[Term, Description], name: _Name) -> None:
        self._nodes, self._name = nodes, name

    def demand(self, shape: Term, component: Term) -> str:
        """The words after "must"."""
        kind = component.removeprefix(f"<{SH_NAMESPACE}").removesuffix("ConstraintComponent>")
        if kind == "SPARQL":
            return "pass the query of its shape"
        if (parameter := kind[0].lower() + kind[1:]) not in _ASKS:
            return f"meet {self._name(component)} of its shape"
        words = self._constraint(shape, parameter, depth=3)
        return words if len(words) <= _LONGEST else f"{words[:_LONGEST].rpartition(' ')[0]} ..."

    def path(self, path: Term, *, inner: bool = False) -> str:
        """A path as SPARQL writes it."""
        if path[0] != "_":
            return self._name(path)
        node = self._nodes[path]
        for key in _PATHS.keys() & node.keys():
            return _PATHS[key].format(self.path(node[key][0], inner=True))
        steps = members(self._nodes, node.get(SH.alternativePath, [path])[0]) or ()
        sign = "|" if SH.alternativePath in node else "/"
        joined = sign.join(self.path(step, inner=True) for step in steps)
        return f"({joined})" if inner else joined

    def _constraint(self, shape: Term, parameter: str, depth: int) -> str:
        node, asks = self._nodes[shape], []
        qualified = [self._shape(each, depth) for each in node.get(SH.qualifiedValueShape, ())]
        for value in node[getattr(SH, parameter)]:
            values = members(self._nodes, value) or () if parameter in _JOINED_BY else [value]
            words = _JOINED_BY.get(parameter, "").join(
                self._value(parameter, each, depth) for each in values
            )
            template = _ASKS[parameter].replace("(s)", "" if words == "1" else "s")
            asks.append(template.format(words, shape=" and ".join(qualified)))
        return " and ".join(asks)

    def _value(self, parameter: str, value: Term, depth: int) -> str:
        if parameter in _OF_SHAPES:
            return self._shape(value, depth)
        if parameter == "nodeKind":
            kinds = value[:-1].rpartition("#")[2].split("Or")
            return " or ".join(_KINDS.get(kind, kind) for kind in kinds)
        if parameter in ("pattern", "languageIn"):
            return str(value_of(value))
        return shown(value, self._name)

    def _shape(self, shape: Term, depth: int) -> str:
        node = self._nodes.get(shape, {})
        if shape[0] == "<" and SH.path not in node:
            return f"meet {self._name(shape)}"
        given = [each for each in _ASKS if getattr(SH, each) in node and each != "closed"]
        if not (given and depth):
            return "meet its shape"
        asks = [self._constraint(shape, each, depth - 1) for each in given]
        if SH.path in node:
            path = self.path(node[SH.path][0])
            asks = [
                f"{each} in {path}" if each.startswith("have ") else f"have each {path} {each}"
                for each in asks
            ]
        return " and ".join(asks)
