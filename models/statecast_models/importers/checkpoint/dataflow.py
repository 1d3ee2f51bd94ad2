"""A `.meta` graph as a map of what flows where. It is only parsed: none of its operations is run."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from statecast_models.importers.stack import Unfit

_MAX_BYTES = 256 << 20
# Operations that move values about without changing them.
_PLUMBING = re.compile(
    r"(Ref)?(Identity|Enter|Exit|Switch|Merge|NextIteration)|ReadVariableOp|Reshape|Transpose|(Strided)?Slice|Squeeze"
    r"|ExpandDims|Gather(V2|Nd)?|Concat(V2)?|Pack|Unpack|Select(V2)?|Cast|StopGradient|PlaceholderWithDefault"
    r"|Tensor(Array|List)(Write|Read|Gather|Scatter|SetItem|GetItem|Stack|FromTensor)(V\d)?|CheckNumerics|Tile"
)
# Those whose result is no part of a forecast.
_ASIDE = re.compile(
    r"Shape|ShapeN|VariableShape|Size|Rank|ZerosLike|OnesLike|.*Assign.*|.*Apply.*|Save.*|.*Summary.*|.*Initialized.*"
    r"|TensorArraySizeV3|TensorList(ElementShape|Length|PushBack)|OptionalFromValue|Print.*|NoOp"
)
_CALLS = {"body": 0, "then_branch": 1, "else_branch": 1, "f": 0}  # and how many inputs are not the function's


class Dataflow:
    """Loops and calls are opened up. Each output of a `Split` is a node, as in `split:2`."""

    def __init__(self, path: Path) -> None:
        from google.protobuf.message import DecodeError
        from tensorflow.core.framework.variable_pb2 import VariableDef
        from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

        if path.stat().st_size > _MAX_BYTES:
            raise Unfit(f"its graph {path.name} is over the limit of {_MAX_BYTES >> 20} MiB")
        try:
            meta = MetaGraphDef.FromString(path.read_bytes())
            trainable = meta.collection_def["trainable_variables"].bytes_list.value
            self.trainable = [VariableDef.FromString(one).variable_name.rpartition(":")[0] for one in trainable]
            if not meta.graph_def.node:
                raise DecodeError
        except DecodeError:
            raise Unfit(f"its graph {path.name} is damaged: copy it again") from None
        self.nodes: dict[str, Any] = {}
        self.inputs: dict[str, list[str]] = defaultdict(list)
        self._outputs: dict[str, list[str]] = defaultdict(list)
        self._functions = {function.signature.name: function for function in meta.graph_def.library.function}
        self._enter("", meta.graph_def.node, {})
        for name, function in self._functions.items():
            self._enter(f"{name}|", function.node_def, function.ret)

    def op(self, node: str) -> str:
        return str(self.nodes[node].op) if node in self.nodes else "Identity"

    def users(self, node: str, *ops: str) -> list[str]:
        """The first operations that compute with its value: all, or those of these types."""
        return [user for user in self._reach(node, self._outputs.__getitem__) if not ops or self.op(user) in ops]

    def makers(self, node: str) -> list[str]:
        """The operations, constants and variables that its value comes from."""
        return self._reach(node, self.inputs.__getitem__) if self._passes(node) else [node]

    def constant(self, operation: str) -> float | None:
        """Its operand that is one fixed number, if it has one."""
        from tensorflow import make_ndarray

        for operand in self.inputs[operation]:
            makers = self.makers(operand)
            if len(makers) == 1 and self.op(makers[0]) == "Const":
                tensor = self.nodes[makers[0]].attr["value"].tensor
                if not tensor.tensor_shape.dim:
                    return float(make_ndarray(tensor))
        return None

    def _passes(self, node: str) -> bool:
        return bool(_PLUMBING.fullmatch(self.op(node)) or re.search(r"(^|[/|])dropout(_\d+)?/", node))

    def _reach(self, start: str, neighbours: Callable[[str], list[str]]) -> list[str]:
        seen, waiting = {start}, [start]
        found: list[str] = []
        for node in waiting:
            for other in neighbours(node):
                if other in seen or _ASIDE.fullmatch(self.op(other)) or re.search(r"gradients(_\d+)?/|_grad_", other):
                    continue
                seen.add(other)
                (waiting if self._passes(other) else found).append(other)
        return found

    def _enter(self, prefix: str, nodes: Iterable[Any], results: dict[str, str]) -> None:
        own = {node.name: node for node in nodes}
        calls = {name for name, node in own.items() if self._called(node)}

        def source(reference: str) -> str:
            name, *output = reference.split(":")
            apart = name in calls or (name in own and own[name].op == "Split")
            return prefix + name + (f":{output[-1] if output else 0}" if apart else "")

        for name, node in own.items():
            self.nodes[prefix + name] = node
            inputs = [source(reference) for reference in node.input if not reference.startswith("^")]
            for function, skipped in self._called(node):
                inner = f"{function.signature.name}|"
                for given, argument in zip(inputs[skipped:], function.signature.input_arg, strict=False):
                    self._link(given, inner + argument.name)
                for number, result in enumerate(function.signature.output_arg):
                    self._link(f"{inner}return {result.name}", f"{prefix}{name}:{number}")
            for given in () if name in calls else inputs:
                self._link(given, prefix + name)
        for result, reference in results.items():
            self._link(source(reference), f"{prefix}return {result}")

    def _called(self, node: Any) -> list[tuple[Any, int]]:
        names = {node.attr[key].func.name: skipped for key, skipped in _CALLS.items() if key in node.attr}
        return [(self._functions[name], skipped) for name, skipped in names.items() if name in self._functions]

    def _link(self, source: str, target: str) -> None:
        self.inputs[target].append(source)
        self._outputs[source].append(target)
