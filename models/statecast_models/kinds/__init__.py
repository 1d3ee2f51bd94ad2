"""The kinds of model, behind one interface: the pretrained network, those trained from nothing, and imports."""

from statecast_models.core.spec import Spec
from statecast_models.kinds.imported.kind import Imported
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.kinds.interface import Kind
from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.kinds.trained.kind import Trained

AnySpec = Spec | ImportedSpec | PretrainedSpec


def kind_of(spec: AnySpec) -> Kind:
    if isinstance(spec, PretrainedSpec):
        return Pretrained(spec)
    return Trained(spec) if isinstance(spec, Spec) else Imported(spec)
