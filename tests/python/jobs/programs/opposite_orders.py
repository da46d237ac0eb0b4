"""Two ranks make the same two calls in opposite orders."""

import torch
import torch.distributed as dist

dist.init_process_group("colld")
groups = [dist.new_group(), dist.new_group()]
for group in groups[:: -1 if dist.get_rank() else 1]:
    dist.all_reduce(torch.ones(1), group=group)
