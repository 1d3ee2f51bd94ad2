"""What only a TensorFlow 1 graph shows: activations, the forget bias, and which layer feeds which."""

from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from statecast_models.core.activations import canonical
from statecast_models.importers.checkpoint.dataflow import Dataflow
from statecast_models.importers.checkpoint.layers import Group
from statecast_models.importers.stack import Unfit, listing

_ACTIVATIONS = {op: op.lower() for op in ("Tanh", "Sigmoid", "Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign")}
_ADDS = ("Add", "AddV2", "BiasAdd")
_PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2")
_WAY_OUT = "if that does not change the forecast, move the .meta file away and give the activations as flags"


class GraphReader:
    def __init__(self, flow: Dataflow, variables: dict[str, Any], ignore: tuple[str, ...]) -> None:
        self._flow, self._variables, self._ignore = flow, variables, ignore
        self.warnings: list[str] = []

    def chain(self, cells: list[Group], dense: list[Group]) -> list[Group]:
        """The layers in the order of the data, each with what was `found`. A matrix that is not on the way is left."""
        if missing := [name for name in self._flow.trainable if name not in self._variables and self._is_needed(name)]:
            raise Unfit(f"its graph uses the variable {listing(missing)}, which is missing")
        if absent := [group.label for group in cells if not self._products(group)]:
            raise Unfit(f"its graph does not compute {absent[0]!r} as TensorFlow's own cells do; {_WAY_OUT}")
        dense = [group for group in dense if self._products(group)]
        # An unrolled graph computes each layer many times.
        outputs = {"lstm_v1": self._lstm, "gru_v1": self._gru, "dense": self._dense}
        users = {
            group.label: [
                user for one in self._products(group) for user in self._flow.users(outputs[group.kind](group, one))
            ]
            for group in cells + dense
        }

        def feeds(one: Group, other: Group) -> bool:
            return not set(users[one.label]).isdisjoint(self._products(other))

        chain, rest = list(cells), list(dense)
        while after := next((group for group in rest if feeds(chain[-1], group)), None):
            chain.append(rest.pop(rest.index(after)))
        while before := next((group for group in rest if feeds(group, chain[0])), None):
            chain.insert(0, rest.pop(rest.index(before)))
        broken = [one for one, other in pairwise(chain) if not feeds(one, other)]
        if broken or rest:
            last = (broken or chain[-1:])[0]
            ops = sorted(self._ops(users[last.label]) - set(_PRODUCTS))
            where = f"through {listing(ops)}" if ops else "elsewhere"
            following = chain[chain.index(last) + 1] if broken else rest[0]
            mend = _WAY_OUT if broken else "if the forecast does not need that layer, name its variables in --ignore"
            raise Unfit(f"in its graph, the output of {last.label!r} goes {where}, not to {following.label!r}; {mend}")
        self._check_input(chain[0])
        return chain

    def _is_needed(self, variable: str) -> bool:
        return bool(self._flow.users(variable)) and not any(fnmatchcase(variable, one) for one in self._ignore)

    def _ops(self, nodes: list[str]) -> set[str]:
        return {self._flow.op(node) for node in nodes}

    def _products(self, group: Group) -> list[str]:
        return self._flow.users(group.names.get("kernel") or group.names["candidate/kernel"], *_PRODUCTS)

    def _follow(self, group: Group, node: str, *steps: tuple[str, ...]) -> str:
        """The operation that is reached by way of these types."""
        for ops in steps:
            if not (users := self._flow.users(node, *ops)):
                raise Unfit(f"in its graph, {group.label!r} does not compute as TensorFlow's own cells do; {_WAY_OUT}")
            node = users[0]
        return node

    def _lstm(self, group: Group, product: str) -> str:
        """Like the two below, fills in `found` and returns the node of the layer's output."""
        flow = self._flow
        split = self._follow(group, product, _ADDS, ("Split",))
        group.found["activation"], candidate = self._activation(group, f"{split}:1")
        constants = [flow.constant(add) for add in flow.users(f"{split}:2", *_ADDS)]
        group.found["forget_bias"] = next((value for value in constants if value is not None), 0.0)
        c = self._follow(group, candidate, ("Mul",), _ADDS)
        if flow.users(c, "Minimum", "ClipByValue"):
            raise Unfit(f"{group.label!r} has a cell_clip, which is not supported; {_WAY_OUT}")
        peephole = [_ADDS] * ("w_o_diag" in group.names)
        return self._follow(group, f"{split}:3", *peephole, ("Sigmoid",), ("Mul",))

    def _gru(self, group: Group, product: str) -> str:
        total = self._follow(group, product, _ADDS)
        group.found["activation"], candidate = self._activation(group, total)
        return self._follow(group, candidate, ("Mul",), _ADDS)

    def _dense(self, group: Group, node: str) -> str:
        flow = self._flow
        if flow.nodes[node].attr["transpose_b"].b or flow.nodes[node].attr["adj_y"].b:
            raise Unfit(f"in its graph, {group.label!r} is transposed, which is not supported")
        group.names.pop("bias", None)  # which its name and shape only suggested
        for add in flow.users(node, *_ADDS):
            makers = [maker for operand in flow.inputs[add] for maker in flow.makers(operand)]
            if bias := next((maker for maker in makers if maker in self._variables), None):
                group.names["bias"], node = bias, add
                break
        group.found["activation"], node = self._activation(group, node)
        return node

    def _activation(self, group: Group, node: str) -> tuple[str, str]:
        """The function that is applied to a value, and its result."""
        flow = self._flow
        users = flow.users(node)
        ops = self._ops(users)
        if ops == {"LeakyRelu"}:
            attributes = flow.nodes[users[0]].attr
            return _leaky(attributes["alpha"].f if "alpha" in attributes else 0.2), users[0]
        if ops == {"Mul", "Maximum"} and (slope := flow.constant(flow.users(node, "Mul")[0])) and 0 < slope < 1:
            return _leaky(slope), flow.users(node, "Maximum")[0]  # as leaky_relu was until TensorFlow 1.12
        if len(ops) == 1 and ops <= _ACTIVATIONS.keys():
            return _ACTIVATIONS[flow.op(users[0])], users[0]
        if group.kind != "dense" and (ops != {"Mul"} or len(users) > 1 or flow.constant(users[0]) is not None):
            raise Unfit(f"the activation of {group.label!r} is made of {listing(sorted(ops))}; {_WAY_OUT}")
        if others := ops & {*_ACTIVATIONS, "LeakyRelu", "Softmax", "Exp"}:
            self.warnings.append(
                f"Taking {group.label!r} as linear, though the graph also applies {min(others)} to its output:"
                " --dense-activation changes that."
            )
        return "linear", node

    def _check_input(self, first: Group) -> None:
        flow = self._flow
        data = flow.inputs[self._products(first)[0]][0]
        if first.kind != "dense" and flow.inputs[data]:
            data = flow.inputs[data][0]  # it is joined with h
        floats = [maker for maker in flow.makers(data) if flow.nodes[maker].attr["T"].type in (1, 2)]
        if ops := self._ops(floats) & {"Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "Log", "Log1p"}:
            self.warnings.append(
                f"The graph applies {min(ops)} to its input before {first.label!r}, and that is not imported:"
                " if it scales the readings, --scaler must do the same."
            )


def _leaky(slope: float) -> str:
    return canonical(f"leaky_relu({float(f'{slope:.7g}')})")
