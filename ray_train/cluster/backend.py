"""What Ray Train sets up on its workers: only their GPUs, since they form their own process group.

Ray's controller imports this. With torch's own configuration it would import torch too.
"""

from ray.train.backend import Backend, BackendConfig


class _GpusOnly(Backend):
    share_cuda_visible_devices = True


class OwnProcessGroup(BackendConfig):
    backend = "own"  # TorchTrainer asks for a name.

    @property
    def backend_cls(self) -> type[Backend]:
        return _GpusOnly
