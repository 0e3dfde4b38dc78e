"""The parts of torch-geometric in use. Importing it warns about its own calls, which users cannot mend."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*torch.jit.script")
    from torch_geometric.nn import MessagePassing
    from torch_geometric.utils import scatter

__all__ = ["MessagePassing", "scatter"]
