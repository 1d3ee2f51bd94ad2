"""The kinds of model, behind one interface: those that `train` makes, and those that `import` brings in."""

from statecast_models.core.spec import Spec
from statecast_models.kinds.imported.kind import Imported
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.kinds.interface import Kind
from statecast_models.kinds.trained.kind import Trained


def kind_of(spec: Spec | ImportedSpec) -> Kind:
    return Trained(spec) if isinstance(spec, Spec) else Imported(spec)
